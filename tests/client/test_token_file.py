import pytest

from antiphon_client.cli.security import _credentials
from antiphon_client.cli.terminal import CommandError


@pytest.mark.parametrize("text", ["alpha\nbeta\n", "# ours\r\nalpha", "alpha,beta", "#alpha"])
def test_a_servers_list_of_tokens_is_explained_and_not_shown(tmp_path, text):
    (path := tmp_path / "tokens").write_text(text)
    with pytest.raises(CommandError, match=r"tokens has several .* a client sends one") as refusal:
        _credentials(token_file=path)
    assert "alpha" not in str(refusal.value).replace(str(path), "")


def test_one_token_may_have_blank_lines_around_it(tmp_path):
    (path := tmp_path / "token").write_bytes(b"\xef\xbb\xbf\r\nalpha\r\n\r\n")
    assert _credentials(token_file=path).token == "alpha"
