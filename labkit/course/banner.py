"""A coloured box of plain text in a notebook."""

from dataclasses import dataclass
from html import escape


@dataclass(frozen=True)
class Banner:
    """The title carries the meaning, not the colour. The text takes the theme's colour, light or dark."""

    colour: str
    title: str
    text: str = ""

    def __repr__(self) -> str:
        return f"{self.title}\n{self.text}".strip()

    def _repr_html_(self) -> str:
        style = f"border-left:5px solid {self.colour};background:{self.colour}22;padding:.5em .8em;white-space:pre-wrap"
        text = "<br>" + escape(self.text).replace("\n", "<br>") if self.text else ""
        return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}"><b>{escape(self.title)}</b>{text}</div>'
