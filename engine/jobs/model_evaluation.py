"""The half of `evaluate` that runs a model over labelled data."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from ...models.checkpoint import load_checkpoint
from ...spec.errors import UserError
from ...spec.jobs.evaluate import EvaluateArguments
from ...spec.shared_parameters import LabelledData
from ..datasets import validation
from ..datasets.examples import cut_examples
from ..evaluation.figures import require_attribute
from ..evaluation.leakage import without_learned
from ..inference.device_choice import choose_device
from ..inference.predictor import Predictor
from ..io.scenes import raster_source
from ..runtime.progress import Progress
from .evaluate import Measured
from .labelled_data import labelled_examples
from .tasks import support_for


def measure_model(arguments: EvaluateArguments, progress: Progress) -> Measured:
    """Scores MODEL on those labels that it did not learn from."""
    checkpoint = load_checkpoint(arguments.model)
    device = choose_device(arguments.device, progress, checkpoint)
    support = support_for(checkpoint.task)
    dataset = support.dataset(checkpoint.crop_rule, False)
    if dataset.needs_footprints and not arguments.data:
        raise UserError(
            "POST with LABELS evaluates an anomaly model. For this one, run assess and give its "
            "result as INPUT, or give DATA."
        )
    data = LabelledData(arguments.data, arguments.post, arguments.pre, None, arguments.labels)
    examples = labelled_examples(data, dataset, progress, for_scoring=True)
    splits = ", ".join(sorted({each.split or "all" for each in examples}))
    if splits != "all":
        progress.log(f"The split that is scored: {splits}.")
    if arguments.dates != "all":
        examples = [each for each in examples if each.has_pre]
        if not examples:
            raise UserError("No building has a pre-event image. Set DATES to all.")
    if arguments.dates == "pairs-without-pre":
        examples = [replace(each, has_pre=False) for each in examples]
    rule, architecture = checkpoint.crop_rule, checkpoint.network.architecture
    usable = validation.with_needed_pre(examples, architecture, progress)
    usable, leakage = without_learned(checkpoint.card, usable)
    validation.require_rule(usable, rule)
    require_attribute(usable, arguments.breakdown)
    folders = ("/".join(Path(each).resolve().parts[-2:]) for each in arguments.data or ())
    sources = [*folders] or [raster_source(each).title for each in (arguments.post,) if each]
    provenance = {
        "Model": Path(arguments.model).name,
        "Data": ", ".join(sources),
        "Split": splits,
        "Dates": arguments.dates,
    }
    predictor = Predictor(checkpoint, device, progress)
    with closing(cut_examples(usable, rule, architecture.needs_pre, progress, "Grading")) as cut:
        evaluation = support.evaluate(checkpoint, predictor, usable, cut)
    return Measured(evaluation, support.write_report, len(examples), leakage, provenance)
