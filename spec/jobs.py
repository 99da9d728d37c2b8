"""Every job and its parameters."""

from __future__ import annotations

from dataclasses import replace

from .parameters import Job, Kind, Parameter

BUNDLED_MODELS = ("satellite",)
PRESETS = ("compact", "satellite", "satellite-teacher")

POST = Parameter(
    "POST",
    Kind.RASTER,
    "Post-event image",
    "A georeferenced colour image taken after the disaster, with pixels of about 1 m or finer.",
)
PRE = Parameter(
    "PRE",
    Kind.RASTER,
    "Pre-event image",
    "The same place before the disaster. It may have another CRS, resolution and extent. "
    "Buildings that it does not show are graded from the post-event image alone.",
    optional=True,
)
FOOTPRINTS = Parameter(
    "FOOTPRINTS",
    Kind.FEATURES,
    "Building footprints",
    "The outlines of the buildings as they stood before the disaster, in any CRS.",
)
MODEL = Parameter(
    "MODEL",
    Kind.MODEL,
    "Model",
    f"A .safetensors checkpoint, or a bundled model: {', '.join(BUNDLED_MODELS)}.",
    default="satellite",
)
DEVICE = Parameter(
    "DEVICE",
    Kind.CHOICE,
    "Device",
    "Where the network runs. auto takes an NVIDIA GPU, then an Apple GPU, then the CPU.",
    default="auto",
    choices=("auto", "cpu", "cuda", "mps"),
    advanced=True,
)
DATA = Parameter(
    "DATA",
    Kind.DATA,
    "Labelled data",
    "A crop set, a folder with a subfolder for each grade, or an xBD folder (images, labels), "
    "with or without train, val and test folders above them.",
)

ASSESS = Job(
    "assess",
    "Assess building damage",
    "Grades every building as no damage, minor damage, major damage or destroyed.\n\n"
    "The result keeps each footprint with its attributes, and adds the grade, the probability of "
    "each grade and a status. A building with over 10% of its footprint unseen is not graded, "
    "and dmg_status says why.\n\n"
    "A model that learned from past disasters is only roughly right on a new one. Compare a "
    "sample of the grades with the imagery before you pass the map on.",
    (
        POST,
        PRE,
        FOOTPRINTS,
        MODEL,
        DEVICE,
        Parameter("OUTPUT", Kind.OUTPUT_LAYER, "Building damage", "The styled damage layer."),
    ),
)

CROPS = Job(
    "crops",
    "Cut building crops",
    "Cuts one image for each building and date, just as the model sees them.\n\n"
    "The result is a crop set: a folder of PNG images with a manifest. With labels, it can "
    "train or evaluate a model.",
    (
        POST,
        PRE,
        FOOTPRINTS,
        Parameter(
            "LABELS",
            Kind.FEATURES,
            "Labels",
            "Points or polygons with known grades, matched to the footprints by place. Leave "
            "it empty if the footprints hold the grades themselves.",
            optional=True,
        ),
        Parameter(
            "LABEL_FIELD",
            Kind.FIELD,
            "Label field",
            "The field with the grade: 0 to 3, or none, minor, major, destroyed.",
            optional=True,
            parents=("LABELS", "FOOTPRINTS"),
        ),
        replace(MODEL, help="The model whose crop rule is used. " + MODEL.help, advanced=True),
        Parameter("OUTPUT", Kind.OUTPUT_FOLDER, "Crop set", "A new or empty folder."),
    ),
)

TRAIN = Job(
    "train",
    "Train a model",
    "Trains a damage model on labelled buildings.\n\n"
    "The network starts from a pretrained backbone, which is downloaded once.",
    (
        DATA,
        Parameter(
            "PRESET",
            Kind.CHOICE,
            "Preset",
            "The network and how it is trained.",
            default="compact",
            choices=PRESETS,
        ),
        Parameter(
            "EPOCHS",
            Kind.INTEGER,
            "Epochs",
            "Passes over the data. Empty takes the preset's.",
            optional=True,
            advanced=True,
            minimum=1,
        ),
        DEVICE,
        Parameter("OUTPUT", Kind.OUTPUT_FILE, "Model", "The checkpoint.", extension="safetensors"),
    ),
)

EVALUATE = Job(
    "evaluate",
    "Evaluate a model",
    "Measures how well a model grades labelled buildings.",
    (
        MODEL,
        DATA,
        DEVICE,
        Parameter("METRICS", Kind.OUTPUT_FILE, "Metrics", "The figures.", extension="json"),
    ),
)

JOBS = {job.name: job for job in (ASSESS, CROPS, TRAIN, EVALUATE)}
