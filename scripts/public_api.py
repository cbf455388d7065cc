#!/usr/bin/env python3
"""Prints the SDK's public API, an item to a line, from the pages that `cargo doc --no-deps -p ironhand-sdk` has made.

Those pages also have what the SDK re-exports from its inner crates. CI compares the output with docs/sdk-api.txt.
"""

import html
import os
import re
from pathlib import Path

PAGES = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).resolve().parent.parent / "target")) / "doc/ironhand_sdk"
# Whether a type can go to another thread is a promise too. The other automatic traits come and go with the compiler.
UNPROMISED = re.compile(r"^impl.* !?(Freeze|RefUnwindSafe|Unpin|UnsafeUnpin|UnwindSafe|StructuralPartialEq) for ")


def plain(markup: str) -> str:
    markup = re.sub(r"<summary.*?</summary>|<a href=\"#\" class=\"tooltip\".*?</a>", "", markup, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", markup.replace("<div", " <div"))).split())


def items(page: str) -> list[str]:
    page = re.split(r'id="(?:blanket-implementations|implementors|foreign-impls)"', page)[0]
    own, *of_traits = re.split(r'id="(?:trait|synthetic)-implementations"', page)
    declared = re.findall(r'<pre class="rust item-decl">(.*?)</pre>', own, re.DOTALL)
    methods = [text for text in re.findall(r'<h4 class="code-header">(.*?)</h4>', own, re.DOTALL) if text.startswith("pub")]
    traits = re.findall(r'<h3 class="code-header">(.*?)</h3>', "".join(of_traits), re.DOTALL)
    return [*map(plain, declared), *sorted(map(plain, methods)), *sorted(t for t in map(plain, traits) if not UNPROMISED.match(t))]


def main() -> None:
    listed = re.findall(r'<li><a href="([^"#]+\.html)">([^<]+)</a>', (PAGES / "all.html").read_text())
    for file, name in sorted(listed, key=lambda item: item[1]):
        for item in items((PAGES / file).read_text()):
            print(f"{name}: {item}")


if __name__ == "__main__":
    main()
