"""Published weights on huggingface.co."""

from pathlib import Path

from huggingface_hub import hf_hub_download

from facesift.core.errors import FacesiftError, one_line


def download(repository: str, file: str, revision: str = "main") -> Path:
    try:
        return Path(hf_hub_download(repository, file, revision=revision))
    except Exception as error:  # from the network, the hub or the disk
        raise FacesiftError(
            f"Cannot download {repository} ({one_line(error)[:150]}); save "
            f"https://huggingface.co/{repository}/resolve/{revision}/{file} and add --weights FILE."
        ) from error
