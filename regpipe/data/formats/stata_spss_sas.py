"""Files of Stata, SPSS and SAS, with their value labels and variable labels."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyreadstat
from pandas.api.types import infer_dtype

from regpipe.data.formats.value_labels import Variable, labelled_scan
from regpipe.data.scan import Scan, load_whole
from regpipe.study.data_keys import ColumnSpec, Format

MOST_MEGABYTES = 500
_READERS: dict[str, tuple[str, Any]] = {
    "dta": ("a Stata file", pyreadstat.read_dta),
    "sav": ("an SPSS file", pyreadstat.read_sav),
    "por": ("an SPSS portable file", pyreadstat.read_por),
    "sas7bdat": ("a SAS file", pyreadstat.read_sas7bdat),
    "xpt": ("a SAS transport file", pyreadstat.read_xport),
}


def open_package(
    path: Path, name: str, kind: str, options: Format, specs: Mapping[str, ColumnSpec]
) -> Scan:
    form, reader = _READERS[kind]
    extra = {"encoding": options.encoding} if options.encoding and kind != "por" else {}
    with load_whole(name, form, path.stat().st_size, MOST_MEGABYTES):
        frame, meta = reader(str(path), **extra)
        # As times of day, durations would wrap at 24 hours. Stata counts milliseconds.
        if times := [key for key in frame if infer_dtype(frame[key]) == "time"]:
            counts, _ = reader(str(path), usecols=times, disable_datetime_conversion=True, **extra)
            for key in times:
                frame[key] = pd.to_timedelta(counts[key], unit="ms" if kind == "dta" else "s")
        labels, value_labels = meta.column_names_to_labels, meta.variable_value_labels
        variables = [
            Variable(key, pa.array(frame[key]), labels.get(key), value_labels.get(key, {}))
            for key in frame
        ]
    return labelled_scan(name, form, variables, specs, options.missing)
