"""Rewrites the model catalogue from LiteLLM's.

Usage: pip download --no-deps litellm && python3 scripts/update_catalogue.py litellm-*.whl
"""

import json
import re
import sys
import zipfile
from pathlib import Path
from typing import Any

SOURCE = "litellm/model_prices_and_context_window_backup.json"
TARGET = Path(__file__).resolve().parent.parent / "crates/llm/data/catalogue.tsv"
PROVIDERS = [
    "anthropic", "azure", "bedrock", "deepseek", "fireworks_ai", "gemini", "groq", "mistral", "openai", "openrouter",
    "together_ai", "vertex_ai", "xai",
]
PRICES = ["input_cost_per_token", "output_cost_per_token", "cache_read_input_token_cost", "cache_creation_input_token_cost"]
ABILITIES = ["supports_function_calling", "supports_vision", "supports_reasoning"]
COLUMNS = (
    "name context max_output tools vision reasoning responses_only input output cache_read cache_write "
    "long_above long_input long_output long_cache_read long_cache_write"
)


def main(wheel: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        models: dict[str, dict[str, Any]] = json.loads(archive.read(SOURCE))
    rows: dict[str, str] = {}
    for key, model in models.items():
        provider = str(model.get("litellm_provider")).split("-")[0].removesuffix("_converse")
        if provider in PROVIDERS and model.get("mode") in ("chat", "responses") and "*" not in key:
            name = f"{provider}/{key.removeprefix(provider + '/')}"
            rows[name] = "\t".join([name, *cells(model)]).rstrip("\t")
    version = wheel.name.split("-")[1]
    header = [f"# From LiteLLM {version}: see LICENSE-litellm. Prices are US dollars for a million tokens.", "# " + COLUMNS]
    TARGET.write_text("\n".join([*header, *(rows[name] for name in sorted(rows))]) + "\n")


def cells(model: dict[str, Any]) -> list[str]:
    """An empty cell is unknown."""
    sizes = [model.get("max_input_tokens"), model.get("max_output_tokens")]
    flags = [*(model.get(ability) for ability in ABILITIES), model["mode"] == "responses"]
    row = ["" if value is None else str(int(value)) for value in sizes + flags] + prices(model, "")
    for key in model:
        if tier := re.fullmatch(r"input_cost_per_token(_above_(\d+)k_tokens)", key):
            return [*row, f"{tier[2]}000", *prices(model, tier[1])]
    return row


def prices(model: dict[str, Any], suffix: str) -> list[str]:
    values = [model.get(name + suffix) for name in PRICES]
    return ["" if value is None else f"{value * 1e6:.6f}".rstrip("0").rstrip(".") for value in values]


if __name__ == "__main__":
    main(Path(sys.argv[1]))
