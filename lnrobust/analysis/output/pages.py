"""Pages that work offline, from templates that lie beside the code which fills them."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

PAGE = "report.html"


def fill(template: str, **values: Any) -> bytes:
    """`template` is a path inside the package."""
    templates = Environment(loader=PackageLoader("lnrobust", "."), autoescape=True, undefined=StrictUndefined)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates.get_template(template).render(values).encode()
