import numpy as np
import pytest

from antiphon_workers.backends.onnx.builder import Builder
from antiphon_workers.backends.onnx.session import open_session
from antiphon_workers.engines.qwen3_tts import sampler
from antiphon_workers.models.qwen3_tts.checkpoint import Draw

LOGITS = np.append(np.log(np.array([0.1, 0.4, 0.2, 0.3], np.float32)), np.float32(-np.inf))


@pytest.mark.parametrize(
    ("draw", "odds"),
    [
        (Draw(temperature=1, top_k=0, top_p=1), [1, 4, 2, 3, 0]),
        (Draw(temperature=0.5, top_k=50, top_p=1), [1, 16, 4, 9, 0]),
        (Draw(temperature=1, top_k=3, top_p=1), [0, 4, 2, 3, 0]),
        (Draw(temperature=1, top_k=0, top_p=0.6), [0, 4, 0, 3, 0]),
        (Draw(temperature=1, top_k=2, top_p=0.55), [0, 1, 0, 0, 0]),
        (Draw(temperature=1e-30, top_k=0, top_p=1), [0, 1, 0, 0, 0]),
        (Draw(temperature=0, top_k=0, top_p=1), [0, 1, 0, 0, 0]),
    ],
)
def test_codes_are_drawn_with_the_odds_that_the_settings_leave(draw, odds):
    graph, rows = Builder(), 4000
    sampler.declare_draws(graph)
    code = sampler.pick(graph, graph.input("logits"), 0)
    model = graph.finish({"code": graph.op("CastLike", code, "logits")})
    # The last row keeps every code, which must not change what the others keep.
    draws, randoms = [*[draw] * rows, Draw(1, 0, 1)], [np.random.default_rng(0)] * (rows + 1)
    inputs = sampler.draw_inputs(draws, randoms, picks=1, codes=len(LOGITS))
    (codes,) = open_session(model, 1).run(
        None, {"logits": np.tile(LOGITS, (rows + 1, 1)), **inputs}
    )
    counts = np.bincount(codes[:rows, 0].astype(int), minlength=len(odds))
    assert np.array_equal(counts == 0, np.array(odds) == 0)
    np.testing.assert_allclose(counts / counts.sum(), np.array(odds) / sum(odds), atol=0.03)


def test_a_repeat_is_penalised_whatever_its_sign():
    graph = Builder()
    model = graph.finish({"y": sampler.penalise(graph, graph.input("x"), graph.input("by"))})
    inputs = {"x": np.array([2, -2, 2], np.float32), "by": np.array([2, 2, 1], np.float32)}
    assert open_session(model, 1).run(None, inputs)[0].tolist() == [1, -4, 2]
