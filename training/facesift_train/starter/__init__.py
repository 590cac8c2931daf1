"""The starter detector: open faces, and forgeries made from them as it trains."""
