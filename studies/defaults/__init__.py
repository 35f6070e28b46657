"""Under the default priors, do 95% intervals cover fixed, realistic truths?"""

import os

STORE_VARIABLE = "OCCZOO_STUDY_STORE"
SURVEYS = 100


def run():
    # Imported here, so that the simulators can be imported without occzoo.
    from studies.defaults.harness import study
    from studies.defaults.rows import ROWS
    from studies.defaults.table import report

    return report(study(ROWS, SURVEYS, store=os.environ.get(STORE_VARIABLE)))
