import pytest
import requests

from napari_nodepredict.errors import InputError
from napari_nodepredict.samples.cache import CMU_URL, cmu_slide_path


@pytest.fixture
def network(monkeypatch, tmp_path):
    """Stands in for the network: it answers with `content`, and is offline while that is None."""

    class Network:
        content = None
        asked = ()

        def send(self, request, **options):
            self.asked += (request.url,)
            if self.content is None:
                raise requests.ConnectionError("offline")
            response = requests.Response()
            response.status_code, response._content = 200, self.content
            response._content_consumed = True
            return response

    fake = Network()
    monkeypatch.setattr(requests.Session, "send", fake.send)
    monkeypatch.setenv("NODEPREDICT_CACHE", str(tmp_path / "cache"))
    return fake


def test_the_slide_is_downloaded_once(network, data):
    network.content = (data / "slides" / "CMU-1-Small-Region.svs").read_bytes()
    assert cmu_slide_path().read_bytes() == network.content
    network.content = None
    assert cmu_slide_path().exists()
    assert network.asked == (CMU_URL,)


@pytest.mark.parametrize("answer", [None, b"<html>Log in to this network</html>"])
def test_a_failed_download_says_what_to_do_and_leaves_nothing(network, tmp_path, answer):
    network.content = answer
    with pytest.raises(InputError, match="Check the internet connection"):
        cmu_slide_path()
    assert not list((tmp_path / "cache").iterdir())
