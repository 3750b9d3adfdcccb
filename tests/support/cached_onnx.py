from orchestrator.upstream.source import Upstream

URL = "https://git.example/onnx.git"


def cached(real, tmp_path, monkeypatch, settings=None):
    """onnx through a cache in `tmp_path`. git itself turns the URL into the path `real`."""
    settings = {f"url.{real.as_posix()}.insteadOf": URL, **(settings or {})}
    monkeypatch.setenv("GIT_CONFIG_COUNT", str(len(settings)))
    for number, (key, value) in enumerate(settings.items()):
        monkeypatch.setenv(f"GIT_CONFIG_KEY_{number}", key)
        monkeypatch.setenv(f"GIT_CONFIG_VALUE_{number}", value)
    monkeypatch.setenv("INTEGRATE_CACHE_DIR", str(tmp_path / "cache"))
    return Upstream(URL)
