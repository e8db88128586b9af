"""Finds an encoder's files, in a local folder or on the Hugging Face Hub, and fingerprints them."""

from pathlib import Path
from typing import Any

from morrow.checksums import checksum, digest
from morrow.errors import InputError, is_out_of_resources, quote
from morrow.files import staged
from morrow.progress import note
from morrow.store import cache_entry

MODULES = "modules.json"
_CONFIG_FILES = ["*.json", "*.txt", "*.model", "*.codes"]  # including the tokenizer's files
_MAX_TIMEOUT = 86_400  # seconds; the environment may ask for years, which overflows in httpcore2 2.19
_WEIGHTS = ["model*.safetensors", "*_Dense/model.safetensors"]
_LEGACY_WEIGHTS = ["pytorch_model*.bin", "*_Dense/pytorch_model.bin"]  # opened by torch's weights-only loader
_OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*"]


def locate(name: str) -> Path:
    """Return the encoder's folder, and download it if needed. An earlier download is used without the network."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        if not _is_complete(folder):
            raise InputError(
                f"The folder {quote(name, 200)} is not an encoder: it needs config.json and model.safetensors. "
                "Give --encoder a folder written by save_pretrained, or a Hugging Face name."
            )
        return folder
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    try:
        config = try_to_load_from_cache(name, "config.json")
    except HFValidationError:
        raise _unknown(name) from None
    return _download(name, cached=isinstance(config, str))


def revision(folder: Path) -> str | None:
    """Return the commit of an encoder that was downloaded from the Hub, or None for any other folder."""
    return folder.name if folder.parent.name == "snapshots" and folder.parents[1].name.startswith("models--") else None


def may_lack_modules(folder: Path) -> bool:
    """Return whether this is a download from the Hub that may be missing the files that state the encoder's pooling.

    transformers fetches only the files that it needs itself, into the same cache.
    """
    if not revision(folder):
        return False
    if (folder / MODULES).exists():
        return not any(folder.glob("*/config.json"))
    from huggingface_hub import _CACHED_NO_EXIST, get_cached_repo_tree, try_to_load_from_cache
    from huggingface_hub.errors import CachedRepoTreeNotFoundError

    name = folder.parents[1].name.removeprefix("models--").replace("--", "/")
    where: dict[str, Any] = {"revision": folder.name, "cache_dir": folder.parents[2]}
    try:
        return any(file.path == MODULES for file in get_cached_repo_tree(name, **where))
    except CachedRepoTreeNotFoundError:
        return try_to_load_from_cache(name, MODULES, **where) is not _CACHED_NO_EXIST


def own_files(folder: Path) -> list[Path]:
    """Return the paths of the encoder's weights, tokenizer and configs."""
    files = sorted({path for pattern in _CONFIG_FILES + _WEIGHTS + _LEGACY_WEIGHTS for path in folder.glob(pattern)})
    return files + sorted(folder.glob("*/config.json"))


def fingerprint(folder: Path) -> str:
    """Return a hash of the encoder's files. It is cached until a file's size or timestamps change."""
    files = own_files(folder)
    state = [(str(path.resolve()), (stat := path.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path in files]
    memo = cache_entry("fingerprints", digest(state))
    if memo.exists() and (found := memo.read_text("latin-1")).isalnum() and len(found) == len(memo.name):
        return found
    found = digest([(path.relative_to(folder).as_posix(), checksum(path)["sha256"]) for path in files])
    with staged(memo) as new:
        new.write_text(found)
    return found


def _is_complete(folder: Path) -> bool:
    has_weights = any(folder.glob(_WEIGHTS[0])) or any(folder.glob(_LEGACY_WEIGHTS[0]))
    return (folder / "config.json").exists() and has_weights


def _download(name: str, cached: bool) -> Path:
    from huggingface_hub import constants, snapshot_download
    from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_TIMEOUT)

    def fetch(offline: bool) -> Path | None:
        options: dict[str, Any] = {"ignore_patterns": _OTHER_RUNTIMES, "local_files_only": offline}
        for weights in (_WEIGHTS, _LEGACY_WEIGHTS):
            folder = Path(snapshot_download(name, allow_patterns=_CONFIG_FILES + weights, **options))
            if _is_complete(folder):
                return folder
        return None

    try:
        if cached and (folder := fetch(offline=True)) and not may_lack_modules(folder):
            return folder
    except LocalEntryNotFoundError:
        pass  # an earlier download was interrupted
    note(f"Downloading the encoder {name}.")
    try:
        folder = fetch(offline=False)
    except Exception as error:  # the Hub's client raises its own errors and those of its HTTP library
        if is_out_of_resources(error):
            raise
        cause = error if isinstance(error, HfHubHTTPError) else error.__cause__
        if isinstance(cause, HfHubHTTPError) and cause.response.status_code in (401, 403, 404):
            raise _unknown(name) from None
        raise InputError(
            f"The encoder {quote(name, 200)} is not on this machine and could not be downloaded "
            f"({type(cause or error).__name__}). Connect to the network once, or give --encoder a local folder."
        ) from None
    if folder is None:
        raise _unknown(name)
    return folder


def _unknown(name: str) -> InputError:
    return InputError(
        f"The encoder {quote(name, 200)} is neither a folder nor a transformers model on the Hugging Face Hub. "
        "Check the spelling of --encoder; for a private model, set HF_TOKEN."
    )
