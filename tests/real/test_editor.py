"""The language server in a real editor, set up as the manual says."""

import json
import os
import re
import shutil
import subprocess

import pytest
from harness import BINARY, ROOT

SESSION = """
local function wait(what, done) assert(vim.wait(120000, done, 20), what) end
local function errors()
  return vim.diagnostic.get(0, { severity = vim.diagnostic.severity.ERROR })
end

vim.cmd.edit("lib/kernel.py")
wait("the server starts", function() return #vim.lsp.get_clients({ bufnr = 0 }) > 0 end)
local typed = { "def larger(kind, a, b):", "    return nvvm.fmax(kind, a, b)" }
vim.api.nvim_buf_set_lines(0, -1, -1, true, typed)
wait("the unsaved line is marked", function() return #errors() > 0 end)
local seen = { code = errors()[1].code, line = errors()[1].lnum }

vim.api.nvim_win_set_cursor(0, { 3, 17 })
local place = vim.lsp.util.make_position_params(0, "utf-16")
local _, answer = next(vim.lsp.buf_request_sync(0, "textDocument/hover", place, 120000))
seen.hover = answer.result.contents.value

vim.lsp.buf.code_action({ apply = true })
wait("the repair is applied", function() return vim.fn.getline(3):find("nvvm.fmax") == nil end)
vim.cmd("silent wall")
wait("the mark goes", function() return #errors() == 0 end)
io.stdout:write(vim.json.encode(seen))
"""


@pytest.mark.full
@pytest.mark.skipif(not shutil.which("nvim"), reason="needs Neovim 0.11 or later on PATH")
def test_neovim_marks_explains_and_repairs_unsaved_text(tmp_path):
    [settings] = re.findall(r"```lua\n(.*?)```", (ROOT / "docs/editor.md").read_text(), re.S)
    for folder in ("lib", "bin", ".git"):
        (tmp_path / folder).mkdir()
    (tmp_path / "bin/dslcheck").symlink_to(BINARY)
    (tmp_path / "requirements.txt").write_text("nvidia-cutlass-dsl>=4.5.2\n")
    (tmp_path / "lib/__init__.py").touch()
    (tmp_path / "lib/kernel.py").write_text("from cutlass._mlir.dialects import nvvm\n")
    (tmp_path / "session.lua").write_text(f"vim.cmd('filetype on')\n{settings}{SESSION}")

    path = f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "XDG_STATE_HOME": str(tmp_path / "state")}
    command = ["nvim", "--clean", "-n", "-l", "session.lua"]
    ran = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    assert ran.returncode == 0, ran.stderr
    seen = json.loads(ran.stdout)
    assert (seen["code"], seen["line"]) == ("bad-call", 2)
    assert "nvvm.fmax in nvidia-cutlass-dsl" in seen["hover"]
    assert (tmp_path / "lib/_dsl_compat.py").exists()
    assert subprocess.run([BINARY], cwd=tmp_path, capture_output=True).returncode == 0
