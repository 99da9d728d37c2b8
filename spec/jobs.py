"""Every job and its parameters."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from .grades import GRADES, GROUPINGS
from .parameters import Job, Kind, Parameter
from .reviews import CHECK, TEACH
from .vocabularies import EXPORTED, SCALES

GRADERS = ("satellite", "earthquake-aerial")
DETECTORS = ("overhead-anomaly", "drone-anomaly")
BUNDLED_MODELS = (*GRADERS, *DETECTORS)
PRESETS = (
    *("compact", "valentijn", "yang", "lin"),
    *("fcdd", "fcdd-cnn27", "fcdd-vgg16", "fcdd-resnet101", "fcdd-inceptionv3"),
    *BUNDLED_MODELS,
)
AS_PRESET = "preset"
COARSEST_PIXEL_M = 3.0


def _advanced(name: str, kind: Kind, label: str, text: str, **rest: Any) -> Parameter:
    return Parameter(name, kind, label, text, optional="default" not in rest, advanced=True, **rest)


def _preset_choice(name: str, label: str, text: str, *choices: str) -> Parameter:
    return _advanced(
        name, Kind.CHOICE, label, text, default=AS_PRESET, choices=(AS_PRESET, *choices)
    )


POST = Parameter(
    "POST",
    Kind.RASTER,
    "Post-event image",
    "A georeferenced image taken after the disaster, with pixels of about 1 m or finer.",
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
    "The outlines of the buildings as they stood before the disaster, in any CRS. Points work "
    "too, less well.",
)
MODEL = Parameter(
    "MODEL",
    Kind.MODEL,
    "Model",
    f"A .safetensors checkpoint, or a bundled model: {', '.join(GRADERS)}.",
    default="satellite",
)
ANY_MODEL = replace(
    MODEL, help=f"A .safetensors checkpoint, or a bundled model: {', '.join(BUNDLED_MODELS)}."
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
    "One or more folders: a crop set, a folder with a subfolder for each grade, or an xBD folder "
    "(images, labels), with or without train, val and test folders above them. For an anomaly "
    "model, the subfolders are one named normal and any others.",
    optional=True,
)
LABELS = Parameter(
    "LABELS",
    Kind.FEATURES,
    "Labels",
    "Points or polygons with known grades, matched to the buildings by place, or a table that is "
    "joined by id. Leave it empty if "
    "the buildings' own layer holds the grades. For an anomaly model, areas marked normal or "
    "damaged, with no need of footprints.",
    optional=True,
)
LABEL_FIELD = Parameter(
    "LABEL_FIELD",
    Kind.FIELD,
    "Label field",
    "The field with the known grade, in the words of xBD, UNOSAT, Copernicus EMS, FEMA or EMS-98.",
    optional=True,
    parents=("LABELS", "FOOTPRINTS"),
)
LABEL_OPTIONS = (
    _advanced(
        "LABEL_SCALE",
        Kind.CHOICE,
        "Scale of the labels",
        "Needed for numbers, which run the other way in UNOSAT's.",
        default="auto",
        choices=SCALES,
    ),
    _advanced(
        "LABEL_MAP",
        Kind.TEXT,
        "Meaning of other labels",
        "As in: roof gone=major; cracked=minor; not sure=skip.",
    ),
    _advanced(
        "LABEL_ID",
        Kind.TEXT,
        "Join labels by",
        "The id field that the labels share with the buildings, or building_field=label_field.",
    ),
    _advanced(
        "UNLABELLED",
        Kind.CHOICE,
        "Buildings without a label",
        "Choose undamaged only if all were inspected and just the damaged ones are listed.",
        default="unknown",
        choices=("unknown", "undamaged"),
    ),
)
REVIEWS = Parameter(
    "REVIEWS",
    Kind.FILE,
    "Reviews",
    "The review file from Aftermath's panel.",
    optional=True,
    extension="gpkg",
)


def _bands(image: Parameter) -> Parameter:
    return _advanced(
        f"{image.name}_BANDS",
        Kind.TEXT,
        f"{image.label}: bands",
        "Red, green and blue, as in 3,2,1. By default, those that its layer or file names.",
    )


BANDS = (_bands(POST), _bands(PRE))
LABELLED_DATA = (
    DATA,
    replace(POST, optional=True, help="With footprints and labels, instead of DATA or beside it."),
    PRE,
    replace(FOOTPRINTS, optional=True),
    LABELS,
    LABEL_FIELD,
    *LABEL_OPTIONS,
    *BANDS,
)
CHECKPOINT = Parameter(
    "OUTPUT", Kind.OUTPUT_FILE, "New model", "The checkpoint.", extension="safetensors"
)
REPORT = Parameter(
    "REPORT",
    Kind.OUTPUT_FILE,
    "Report",
    "One self-contained page.",
    optional=True,
    extension="html",
)


EPOCHS = _advanced("EPOCHS", Kind.INTEGER, "Epochs", "The most passes over the data.", minimum=1)
CROP_SIZE = _advanced(
    "CROP_SIZE",
    Kind.NUMBER,
    "Width of the pictures (m)",
    "For class folders: the ground that each picture shows, so that the model cuts the same from "
    "imagery.",
    minimum=1,
)
CREDIT = _advanced(
    "CREDIT",
    Kind.TEXT,
    "Credit and licence",
    "Who made the labelled data, and its licence. It is stored in the model.",
)
SEED = _advanced(
    "SEED", Kind.INTEGER, "Random seed", "The same seed repeats a run.", default=0, minimum=0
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
        replace(REVIEWS, help=REVIEWS.help + " Its verdicts stand above the model's grades."),
        _advanced(
            "BUILDINGS",
            Kind.CHOICE,
            "Buildings to grade",
            "With unassessed, give an earlier damage layer as the footprints: its grades stay, and "
            "its gaps are filled from this image.",
            default="all",
            choices=("all", "unassessed"),
        ),
        *BANDS,
        DEVICE,
        Parameter(
            "OUTPUT",
            Kind.OUTPUT_LAYER,
            "Building damage",
            "The styled damage layer.",
            parents=("FOOTPRINTS",),
        ),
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
        LABELS,
        LABEL_FIELD,
        *LABEL_OPTIONS,
        *BANDS,
        replace(MODEL, help="The model whose crop rule is used. " + MODEL.help, advanced=True),
        Parameter("OUTPUT", Kind.OUTPUT_FOLDER, "Crop set", "A new or empty folder."),
    ),
)

TRAIN = Job(
    "train",
    "Train a model",
    "Trains a new damage model on labelled buildings.\n\n"
    "Give folders of labelled data, or imagery with labelled footprints. It takes thousands of "
    "labels; with fewer, adapt a model instead. Buildings without a split are split by place, so "
    "that neighbours never stand on both sides.\n\n"
    "The network starts from a pretrained backbone, which is downloaded once. A run that was "
    "stopped goes on from its last epoch when you start it again with the same parameters.",
    (
        *LABELLED_DATA,
        Parameter(
            "PRESET",
            Kind.CHOICE,
            "Preset",
            "The network and how it is trained. On a laptop, choose compact to grade buildings, or "
            "fcdd for an anomaly model. The others are four papers' networks and the recipes of "
            "the bundled models, and most need a GPU.",
            default="compact",
            choices=PRESETS,
        ),
        _advanced(
            "CLASSES",
            Kind.CHOICE,
            "Classes",
            "How the grades 0 to 3 are grouped: 0,1-3 tells undamaged from damaged.",
            default=GROUPINGS[0],
            choices=GROUPINGS,
        ),
        _advanced("BACKBONE", Kind.TEXT, "Backbone", "A timm name, such as resnet50.a1_in1k."),
        _preset_choice("TUNING", "Backbone's weights", "Whether they learn.", "tuned", "frozen"),
        _preset_choice("HEAD", "Head", "ordinal knows the grades' order.", "softmax", "ordinal"),
        _preset_choice(
            "IMBALANCE",
            "Uneven classes",
            "Draw each class equally often, cut each to the rarest, or weight the loss.",
            *("none", "resample", "downsample", "cost"),
        ),
        _preset_choice(
            "AUGMENTATION",
            "Augmentation",
            "Random changes to the crops. strong suits a model for other sensors.",
            *("none", "geometric", "standard", "strong"),
        ),
        EPOCHS,
        _advanced(
            "PATIENCE",
            Kind.INTEGER,
            "Patience",
            "Stop after this many epochs without a better validation loss, and keep the best. "
            "0 runs all and keeps the last.",
            minimum=0,
        ),
        _advanced("BATCH_SIZE", Kind.INTEGER, "Batch size", "Buildings in a step.", minimum=2),
        _advanced("LEARNING_RATE", Kind.NUMBER, "Learning rate", "At its peak.", minimum=1e-8),
        CROP_SIZE,
        CREDIT,
        SEED,
        DEVICE,
        CHECKPOINT,
        replace(REPORT, help="A page with the loss curves and the figures."),
    ),
)

ADAPT = Job(
    "adapt",
    "Adapt a model to a disaster",
    "Fits a trained model to a new disaster, from as few as some dozens of labels.\n\n"
    "Give folders of labelled data, or imagery with labelled footprints. It is first tried with "
    "some labels held out, and compared with the starting model on those. If it is not better, "
    "you get the starting model back, and the log says so.",
    (
        replace(ANY_MODEL, label="Starting model"),
        *LABELLED_DATA,
        replace(REVIEWS, help=REVIEWS.help + " It gives the labels, but for those of a Check."),
        Parameter(
            "HISTORY",
            Kind.DATA,
            "Past disasters' data",
            "Labelled folders like DATA, from which data-transfer takes the buildings that help.",
            optional=True,
        ),
        _advanced(
            "METHOD",
            Kind.CHOICE,
            "Method",
            "head refits the last layer in seconds. fine-tune trains the whole network for some "
            "minutes. data-transfer does so with the helpful part of HISTORY too. auto picks one.",
            default="auto",
            choices=("auto", "head", "fine-tune", "data-transfer"),
        ),
        _advanced(
            "LIMIT",
            Kind.INTEGER,
            "Most labels to use",
            "A random sample of this size serves for everything, the comparison included.",
            minimum=1,
        ),
        EPOCHS,
        CROP_SIZE,
        CREDIT,
        SEED,
        DEVICE,
        CHECKPOINT,
        _advanced(
            "SCORES",
            Kind.OUTPUT_FILE,
            "Influence scores",
            "A table of how much each building of HISTORY helps or harms.",
            extension="csv",
        ),
    ),
)

EVALUATE = Job(
    "evaluate",
    "Evaluate a model or a layer",
    "Measures how well grades agree with known labels.\n\n"
    "Give a model with labelled data, or a damage layer with reference labels. Of data with "
    "splits, the test split is used. For a layer, the imagery adds pictures of the worst "
    "mistakes, and an output layer maps the true and false positives and negatives.",
    (
        ANY_MODEL,
        DATA,
        Parameter(
            "INPUT",
            Kind.FEATURES,
            "Damage layer",
            "A result of assess, to evaluate instead of a model.",
            optional=True,
        ),
        LABELS,
        replace(LABEL_FIELD, parents=("LABELS", "INPUT")),
        *LABEL_OPTIONS,
        replace(POST, optional=True, help="For the pictures of a layer's worst mistakes."),
        replace(PRE, help="Shown beside the post-event pictures."),
        _advanced(
            "BREAKDOWN",
            Kind.TEXT,
            "Break down by",
            "An attribute to give the figures by: area_m2, off_nadir_angle for xBD, a column of a "
            "crop set's manifest, or a field of the damage layer. Events are always given.",
            parents=("INPUT",),
        ),
        _advanced(
            "DATES",
            Kind.CHOICE,
            "Dates",
            "Which buildings of DATA count: all, those with a pre-event image, or the same "
            "graded without it.",
            default="all",
            choices=("all", "pairs", "pairs-without-pre"),
        ),
        _advanced(
            "DAMAGED_FROM",
            Kind.CHOICE,
            "Positive from",
            "The lowest grade that counts as positive in the output layer.",
            default="major",
            choices=GRADES[1:],
        ),
        DEVICE,
        REPORT,
        Parameter(
            "METRICS",
            Kind.OUTPUT_FILE,
            "Metrics",
            "All the figures.",
            optional=True,
            extension="json",
        ),
        Parameter(
            "OUTPUT",
            Kind.OUTPUT_LAYER,
            "Errors",
            "The damage layer, styled by true and false positives and negatives.",
            parents=("INPUT",),
            optional=True,
        ),
    ),
)

DETECTOR = replace(
    MODEL, help=f"An anomaly checkpoint, or a bundled model: {', '.join(DETECTORS)}."
)
IMAGE = replace(POST, name="IMAGE", label="Image")
HAZARD = (
    Parameter(
        "HAZARD",
        Kind.LAYER,
        "Hazard",
        "What is at stake in each place: a raster, such as population or shaking, or zones with a "
        "field. On the command line it may be a number. The score times the hazard sets the rank.",
        optional=True,
    ),
    Parameter(
        "HAZARD_FIELD",
        Kind.FIELD,
        "Hazard field",
        "The field with each zone's weight.",
        optional=True,
        parents=("HAZARD",),
    ),
)

HEATMAP = Job(
    "heatmap",
    "Map damage without footprints",
    "Shows where the ground looks damaged, from one image, and ranks the hotspots.\n\n"
    "It needs neither footprints nor a pre-event image. The bundled model looks for badly damaged "
    "and destroyed buildings.\n\n"
    "The map says where to look first. Quiet ground is not proof that nobody needs help there.",
    (
        IMAGE,
        replace(DETECTOR, default="overhead-anomaly"),
        *HAZARD,
        _bands(IMAGE),
        DEVICE,
        Parameter("OUTPUT", Kind.OUTPUT_RASTER, "Damage heatmap", "A Cloud-Optimized GeoTIFF."),
        Parameter(
            "HOTSPOTS",
            Kind.OUTPUT_LAYER,
            "Hotspots",
            "Ranked polygons. Left empty, they go beside the heatmap, into <name>_hotspots.gpkg.",
            optional=True,
            by_default=True,
        ),
    ),
)

TRIAGE = Job(
    "triage",
    "Rank drone photos",
    "Ranks photos by how much damage they seem to show, with a heatmap on each.\n\n"
    "The bundled model looks for collapsed buildings, fire, floods and traffic accidents. Photos "
    "with GPS become points at the camera's position; turn on map tips to see their heatmaps.",
    (
        Parameter("PHOTOS", Kind.FOLDER, "Folder of photos", "Its subfolders are searched too."),
        replace(DETECTOR, default="drone-anomaly"),
        *HAZARD,
        DEVICE,
        Parameter(
            "OUTPUT", Kind.OUTPUT_LAYER, "Ranked photos", "A row for each file: a layer or a CSV."
        ),
        replace(REPORT, label="Contact sheet", help="A page of the photos with their heatmaps."),
    ),
)

SUMMARIZE = Job(
    "summarize",
    "Summarize damage by zone",
    "Counts the buildings of each grade in each zone, and writes a situation report.\n\n"
    "Without zones it draws hexagons. Buildings that were not assessed are counted apart. With a "
    "Check sample from Aftermath's panel, the totals are corrected and get 95% intervals; without "
    "one they are marked as unverified.",
    (
        Parameter("INPUT", Kind.FEATURES, "Damage layer", "A result of assess."),
        Parameter("ZONES", Kind.FEATURES, "Zones", "Districts or any polygons.", optional=True),
        Parameter(
            "ZONE_FIELD",
            Kind.FIELD,
            "Zone name",
            "The field that names them in the report.",
            optional=True,
            parents=("ZONES",),
        ),
        replace(REVIEWS, help=REVIEWS.help + " Its Check sample corrects the totals."),
        Parameter(
            "VOCABULARY",
            Kind.CHOICE,
            "Vocabulary of the export",
            "Whose words the exported grades are in.",
            default="unosat",
            choices=tuple(EXPORTED),
        ),
        Parameter(
            "OUTPUT", Kind.OUTPUT_LAYER, "Damage by zone", "The styled totals.", parents=("ZONES",)
        ),
        replace(REPORT, label="Situation report", help="One printable, self-contained page."),
        Parameter(
            "EXPORT",
            Kind.OUTPUT_LAYER,
            "Exported grades",
            "The damage layer with the field dmg_class, in that vocabulary.",
            optional=True,
            parents=("INPUT",),
        ),
    ),
)

JOBS = {
    each.name: each for each in (ASSESS, SUMMARIZE, HEATMAP, TRIAGE, CROPS, TRAIN, ADAPT, EVALUATE)
}

# The dock's own steps. They are no algorithms or commands.
_IN_PLACE = (
    Parameter("INPUT", Kind.TEXT, "Damage layer", ""),
    POST,
    PRE,
    *BANDS,
    MODEL,
    REVIEWS,
    DEVICE,
)
QUEUE = Job(
    "queue",
    "Choose buildings to review",
    "",
    (*_IN_PLACE, Parameter("QUEUE", Kind.CHOICE, "Queue", "", choices=(TEACH, CHECK))),
)
REGRADE = Job(
    "regrade",
    "Regrade the layer",
    "",
    (*_IN_PLACE, replace(CHECKPOINT, name="REFIT", optional=True)),
)
VIEWS = Job("views", "Fetch pictures", "", (POST, PRE, *BANDS))
STATUS = Job("status", "Ask the engine", "", (DEVICE,))
DOCK_JOBS = {each.name: each for each in (QUEUE, REGRADE, VIEWS, STATUS)}
