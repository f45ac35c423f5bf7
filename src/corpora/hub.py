"""Single files from the Hugging Face hub."""

from pathlib import Path

from corpora.errors import InputError


def hub_file(repository: str, filename: str) -> Path:
    """Download a file, or find it in the hub's cache."""
    from huggingface_hub import hf_hub_download

    name, _, revision = repository.partition("@")
    try:
        return Path(hf_hub_download(name, filename, revision=revision or None))
    except Exception as error:  # The hub's client and its HTTP library share no base class.
        raise InputError(
            f"'{repository}' is not a local file, and {filename} could not be fetched under that "
            f"name from the hub ({type(error).__name__}). Check the name and the network, set "
            "HF_TOKEN for a gated model, or give a local path."
        ) from None
