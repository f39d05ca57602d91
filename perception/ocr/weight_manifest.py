"""The pinned OCR weight files, and PaddlePaddle's official hosts for them."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class PinnedFile(NamedTuple):
    name: str
    size: int
    sha256: str

    def matches_file(self, path: Path) -> bool:
        with suppress(OSError), path.open("rb") as file:
            return path.stat().st_size == self.size and hashlib.file_digest(file, "sha256").hexdigest() == self.sha256
        return False


class PinnedModel(NamedTuple):
    name: str
    hugging_face_revision: str
    modelscope_revision: str
    files: tuple[PinnedFile, ...]  # the network is first, so that the host is selected by its speed on a large file
    archive: PinnedFile  # a tar file that contains `files`

    def matches_directory(self, directory: Path) -> bool:
        return all(file.matches_file(directory / file.name) for file in self.files)


class Host(NamedTuple):
    name: str
    endpoint: str
    path_template: str
    serves_archive: bool = False


MODELS = (
    PinnedModel(
        "PP-OCRv6_small_det_onnx",
        hugging_face_revision="28fe5895c24fd108c19eb3e8479f4ab385fbfc62",
        modelscope_revision="37b02eded8dbca659f8ee5d51f822ea1ebd9bcba",
        files=(
            PinnedFile("inference.onnx", 9_880_512, "d73e0058b7a8086bbd57f3d10b8bcd4ff95363f67e06e2762b5e814fe9c9410e"),
            PinnedFile("inference.yml", 885, "193f435274bf9f0b5f71a929bbfbcf148282df7e633b34e7c373e8f44741b516"),
        ),
        archive=PinnedFile(
            "PP-OCRv6_small_det_onnx_infer.tar",
            9_891_840,
            "d218f6fbf0f1c23d2161bd6ac7f5eaa6104fa89955c09290497e31008e2618e4",
        ),
    ),
    PinnedModel(
        "PP-OCRv6_small_rec_onnx",
        hugging_face_revision="b8f84f0b80c529de40b4fbb3544b84fa7233a513",
        modelscope_revision="ba215b1cc49d9ed4459d161b96778e8643fe0c1f",
        files=(
            PinnedFile(
                "inference.onnx", 21_159_378, "5435fd747c9e0efe15a96d0b378d5bd157e9492ed8fd80edf08f30d02fa24634"
            ),
            PinnedFile("inference.yml", 150_579, "ab078671bb49f06228eadccd34f1bb501e157f7a047095ffb943ba81512c77d1"),
        ),
        archive=PinnedFile(
            "PP-OCRv6_small_rec_onnx_infer.tar",
            21_319_680,
            "d267ab077a44a0eedb1ea8f8c542d263f211de8e9d7a029bf9fcfff7e5a88fb1",
        ),
    ),
)

HUGGING_FACE = Host(
    "Hugging Face",
    "https://huggingface.co",
    "/PaddlePaddle/{model.name}/resolve/{model.hugging_face_revision}/{file.name}",
)
ALTERNATIVE_HOSTS = (
    Host(
        "ModelScope",
        "https://modelscope.cn",
        "/api/v1/models/PaddlePaddle/{model.name}/repo?Revision={model.modelscope_revision}&FilePath={file.name}",
    ),
    # No revision is known for this host, so only the SHA-256 pins its files.
    Host("AI Studio", "https://git.aistudio.baidu.com", "/api/v1/repos/PaddleX/{model.name}/media/{file.name}"),
    Host(
        "Baidu BOS",
        "https://paddle-model-ecology.bj.bcebos.com",
        "/paddlex/official_inference_model/paddle3.0.0/{file.name}",
        serves_archive=True,
    ),
)
