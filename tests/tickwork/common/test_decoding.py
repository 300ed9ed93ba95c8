import pytest

from tickwork.common.decoding import NotText, decode


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_mark_names_the_encoding_and_an_error_names_the_line(encoding):
    text = "\u010a\nb\n"  # In UTF-16, the first character holds the byte of a line end.
    assert decode(f"\ufeff{text}".encode(encoding)) == text

    with pytest.raises(NotText, match="line 3 "):
        decode(f"\ufeff{text}\ud800c".encode(encoding, "surrogatepass"))
