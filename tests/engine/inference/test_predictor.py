import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from aftermath.engine.inference.device_choice import choose_device, problem_on
from aftermath.engine.inference.predictor import Predictor
from aftermath.engine.runtime.devices import CPU, run_on
from aftermath.engine.runtime.progress import Progress
from aftermath.models.checkpoint import load_checkpoint
from aftermath.models.crops import Crops


def test_the_batch_is_halved_until_it_fits_and_no_building_is_dropped(monkeypatch):
    model, crops = load_checkpoint("satellite"), Crops.noise(45, 96)
    predictor, kind = Predictor(model, CPU, Progress()), type(model.network)
    expected, embed = predictor.probabilities([crops[:7], crops[7:]]), kind.embed

    def in_little_memory(network, batch):
        if len(batch) > 5:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return embed(network, batch)

    monkeypatch.setattr(kind, "embed", in_little_memory)
    assert predictor.probabilities([crops]) == pytest.approx(expected, abs=1e-3)
    assert (len(expected), predictor.batch_size <= 5) == (45, True)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a PyTorch whose CUDA fails")
def test_auto_takes_the_cpu_when_cuda_fails_and_never_takes_mps(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert choose_device("auto", Progress()) == CPU
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    said = []
    assert choose_device("auto", Progress(said.append)) == CPU
    assert [(each.warning, "GPU does not work" in each.text) for each in said] == [(True, True)]


def test_a_device_that_gives_no_numbers_does_not_work():
    model = load_checkpoint("overhead-anomaly")
    assert problem_on(CPU, model) is None
    model.network.head.bias.data.fill_(torch.nan)
    assert problem_on(CPU, model) == "its results are not numbers"


def test_one_thread_does_all_the_work_of_mps():
    def threads(device):
        both = threading.Barrier(2)

        def work(_):
            both.wait()
            return run_on(torch.device(device), threading.get_ident)

        with ThreadPoolExecutor(2) as pool:
            return set(pool.map(work, range(2)))

    assert (len(threads("mps")), len(threads("cpu"))) == (1, 2)
