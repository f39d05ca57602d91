"""A `Display` for the virtual phone that shows a live page from headless Chromium, as an app with a WebView does."""
