import io

import pytest

from trigger.runner.starts.script_formats import copy_runnable


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32"])
@pytest.mark.parametrize("line", [2, 100_000])
def test_a_script_that_is_not_valid_text_is_refused_with_its_line(tmp_path, encoding, line):
    text = "true\n" * (line - 1) + "rm \ud800*\n"
    (tmp_path / "script").write_bytes(text.encode(encoding, "surrogatepass"))

    with pytest.raises(ValueError, match=f"line {line} is not valid {encoding.upper()}"):
        copy_runnable(tmp_path / "script", io.BytesIO())
