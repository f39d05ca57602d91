"""Resolves a model name and the environment to a provider, a base URL and an API key."""

import ipaddress
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit

from agents.errors import SetupError
from agents.llm.model_profiles import get_model_profile

Provider = Literal["openai", "dashscope"]


class Vendor(NamedTuple):
    domain_pattern: str
    key_variable: str
    url: str


VENDORS = {
    "openai": Vendor(r"openai\.com", "OPENAI_API_KEY", "https://api.openai.com/v1"),
    "dashscope": Vendor(r"(dashscope(-intl|-us)?|maas)\.aliyuncs\.com", "DASHSCOPE_API_KEY", ""),
    "deepseek": Vendor(r"deepseek\.com", "DEEPSEEK_API_KEY", "https://api.deepseek.com/v1"),
    "gemini": Vendor(r"googleapis\.com", "GEMINI_API_KEY", "https://generativelanguage.googleapis.com/v1beta/openai"),
    "anthropic": Vendor(r"anthropic\.com", "ANTHROPIC_API_KEY", "https://api.anthropic.com/v1"),
    "zhipu": Vendor(r"bigmodel\.cn", "ZHIPUAI_API_KEY", "https://open.bigmodel.cn/api/paas/v4"),
    "zai": Vendor(r"z\.ai", "ZAI_API_KEY", "https://api.z.ai/api/paas/v4"),
    "ark": Vendor(r"volces\.com", "ARK_API_KEY", "https://ark.cn-beijing.volces.com/api/v3"),
    "openrouter": Vendor(r"openrouter\.ai", "OPENROUTER_API_KEY", "https://openrouter.ai/api/v1"),
    "modelscope": Vendor(r"modelscope\.cn", "MODELSCOPE_API_KEY", "https://api-inference.modelscope.cn/v1"),
    "siliconflow": Vendor(r"siliconflow\.cn", "SILICONFLOW_API_KEY", "https://api.siliconflow.cn/v1"),
    "moonshot": Vendor(r"moonshot\.(cn|ai)", "MOONSHOT_API_KEY", "https://api.moonshot.cn/v1"),
}
# The other DashScope regions have only per-workspace hosts.
SHARED_HOSTS = {"cn-beijing": "dashscope", "ap-southeast-1": "dashscope-intl", "cn-hongkong": "cn-hongkong.dashscope"}


@dataclass(frozen=True)
class ResolvedEndpoint:
    """An endpoint after its defaults have been applied."""

    provider: Provider
    url: str = field(repr=False)
    vendor: str  # a key of VENDORS, or empty for a gateway or a private server
    key_variable: str
    key: str = field(repr=False)

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc.rpartition("@")[2]

    @property
    def is_local(self) -> bool:
        """Whether the host is this machine or is on a private network."""
        hostname = urlsplit(self.url).hostname or ""
        try:
            return not ipaddress.ip_address(hostname).is_global
        except ValueError:
            return "." not in hostname or hostname.endswith((".local", ".localhost", ".internal", ".lan"))


@dataclass(frozen=True)
class Endpoint:
    """A model's settings as the user specified them."""

    model: str
    provider: Provider | None = None
    base_url: str | None = None
    key_variable: str | None = None
    timeout: float = 120  # seconds, from the start of a request to the last byte of its response
    retries: int = 3  # after a rate limit, a server error or a lost connection
    parameters: Mapping[str, Any] = field(default_factory=dict, hash=False)  # the user's request parameters

    def has_same_server(self, other_endpoint: Endpoint) -> bool:
        return self._select_route()[1] == other_endpoint._select_route()[1]

    def resolve_address(self) -> ResolvedEndpoint:
        """Apply the defaults from the model name and the environment. Raise SetupError if a value is missing."""
        if not self.model.strip():
            raise SetupError(f"model={self.model!r} is empty. Set a model name with --model.")
        provider, url = self._select_route()
        vendor = _find_vendor(url)
        if vendor == "dashscope":
            provider, url = _select_dashscope_route(url, self.provider)
        elif "/compatible-mode" in url:
            provider = "openai"
        key_variable = self.key_variable or self._select_key_variable(url, vendor)
        address = ResolvedEndpoint(provider, url, vendor, key_variable, _read_variable(key_variable))
        if not address.key and (self.key_variable or not address.is_local):
            raise SetupError(self._format_missing_key_error(address))
        is_trusted_host = vendor or self.key_variable or address.is_local or _is_gateway(url)
        if not is_trusted_host and _is_openai_key(address.key):
            raise SetupError(
                f"{key_variable} contains an OpenAI key, so it is not sent to {address.host}. Set key_variable to the "
                "name of the variable that contains that service's key."
            )
        if not re.fullmatch(r"[!-~]*", address.key):
            raise SetupError(f"{key_variable} contains spaces or non-ASCII characters. Copy the key again.")
        return address

    def _select_route(self) -> tuple[Provider, str]:
        """Return the provider and the base URL."""
        if self.base_url:
            return self.provider or "openai", _normalize_url(self.base_url)
        gateway_url = _read_variable("OPENAI_BASE_URL")
        vendor = "dashscope" if self.provider == "dashscope" else get_model_profile(self.model).vendor
        if not vendor:
            is_openai_configured = gateway_url or _read_variable("OPENAI_API_KEY")
            has_only_dashscope_key = _read_variable("DASHSCOPE_API_KEY") and not is_openai_configured
            vendor = "dashscope" if has_only_dashscope_key and not self.provider else "openai"
        if vendor == "zhipu" and _read_variable("ZAI_API_KEY") and not _read_variable("ZHIPUAI_API_KEY"):
            vendor = "zai"  # Zhipu's international service
        uses_vendor_key = vendor != "openai" and not self.provider and _read_variable(VENDORS[vendor].key_variable)
        if gateway_url and not uses_vendor_key and self.provider != "dashscope":
            return "openai", _normalize_url(gateway_url)
        if vendor == "dashscope":
            return self.provider or "dashscope", _normalize_url(_get_dashscope_url())
        return "openai", VENDORS[vendor].url

    def _select_key_variable(self, url: str, vendor: str) -> str:
        # If `url` is not a vendor's, `base_url` or OPENAI_BASE_URL, then it came from DASHSCOPE_BASE_URL.
        is_dashscope = self.provider == "dashscope" or not (self.base_url or _is_gateway(url))
        vendor_variable = VENDORS[vendor or ("dashscope" if is_dashscope else "openai")].key_variable
        if vendor and not _read_variable(vendor_variable) and _is_gateway(url):
            return "OPENAI_API_KEY"
        return vendor_variable

    def _format_missing_key_error(self, address: ResolvedEndpoint) -> str:
        # The value is omitted from this message, because it may be a pasted key.
        if not re.fullmatch(r"[A-Z][A-Z0-9_]*", address.key_variable):
            return "key_variable is not a defined environment variable. Use a name such as MY_API_KEY, not the key."
        return (
            f"No key for {self.model} at {address.host}: set {address.key_variable}, or set key_variable to the name "
            "of another variable. For a self-hosted model, set --base-url."
        )


def _read_variable(name: str) -> str:
    # On Windows, `set KEY="..."` includes the quotes in the value.
    return os.environ.get(name, "").strip().strip("\"'")


def _is_gateway(url: str) -> bool:
    """Return whether `url` has the host of OPENAI_BASE_URL, which by convention is the issuer of OPENAI_API_KEY."""
    return _read_variable("OPENAI_BASE_URL").split("/")[2:3] == [urlsplit(url).netloc]


def _is_openai_key(key: str) -> bool:
    return key.startswith(("sk-proj-", "sk-svcacct-", "sk-admin-")) or "T3BlbkFJ" in key  # "OpenAI" in base64


def _normalize_url(url: str) -> str:
    """Return `url` without a /chat/completions suffix, and with the path /v1 if it has no path."""
    url = url.strip().rstrip("/").removesuffix("/chat/completions")
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url if parts.path else f"{url}/v1"
    except ValueError:
        pass
    # The value is omitted from the message, because a URL may contain credentials.
    raise SetupError("base_url is not a valid HTTP URL. It should look like http://localhost:11434/v1.")


def _find_vendor(url: str) -> str:
    """Return the key in VENDORS whose domain contains the host of `url`, or "" if there is none."""
    host = "." + (urlsplit(url).hostname or "").rstrip(".")
    return next((name for name, vendor in VENDORS.items() if re.search(rf"\.{vendor.domain_pattern}$", host)), "")


def _select_dashscope_route(url: str, provider: Provider | None) -> tuple[Provider, str]:
    """Return the provider and the base URL for a DashScope host, which has a separate path for each SDK."""
    parts = urlsplit(url)
    origin = f"{parts.scheme}://{parts.netloc}"
    if parts.path not in ("/v1", "/api/v1"):
        return "openai", url
    return ("openai", f"{origin}/compatible-mode/v1") if provider == "openai" else ("dashscope", f"{origin}/api/v1")


def _get_dashscope_url() -> str:
    if url := _read_variable("DASHSCOPE_BASE_URL") or _read_variable("DASHSCOPE_HTTP_BASE_URL"):
        return url
    region = _read_variable("DASHSCOPE_REGION") or "cn-beijing"
    if workspace := _read_variable("DASHSCOPE_WORKSPACE"):
        return f"https://{workspace}.{region}.maas.aliyuncs.com/api/v1"
    if region not in SHARED_HOSTS:
        raise SetupError(
            f"DASHSCOPE_REGION={region} requires DASHSCOPE_WORKSPACE. Set it, or use one of: {', '.join(SHARED_HOSTS)}."
        )
    return f"https://{SHARED_HOSTS[region]}.aliyuncs.com/api/v1"
