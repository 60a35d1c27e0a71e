import ast

import pytest
from conftest import ROOT


@pytest.mark.parametrize(("folder", "allowed"), [("model", ()), ("train", ("gridbox.model",))])
def test_imports_run_one_way(folder, allowed):
    imported = set()
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module)
    ours = {name for name in imported if name.split(".")[0] in ("gridbox", "model", "train", "gradio")}
    assert "torch" in imported
    assert not {name for name in ours if not name.startswith(allowed)}
