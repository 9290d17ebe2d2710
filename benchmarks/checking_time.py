"""The processor time and memory of a predictive check and a grouping, on a saved fit.

python benchmarks/checking_time.py FIT.nc
"""

import argparse
import time
from functools import partial

import numpy as np
from common import peak_gigabytes, report

import ppl_topics as pt

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fit")
    fit = pt.load(parser.parse_args().fit)
    by = np.arange(fit.idata["training_data"].sizes["document"]) % 20
    calls = {
        "check()": fit.check,
        "groups(sample=3000)": partial(fit.groups, by, scope="population", sample=3000),
    }
    print(fit)
    for name, call in calls.items():
        start = time.process_time()
        call()
        report(call=name, cpu_seconds=time.process_time() - start, peak_gb=peak_gigabytes())
