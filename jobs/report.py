"""spark-submit jobs/report.py --help"""

import sys

from spark_roc.__main__ import main

if __name__ == "__main__":
    main(["report", *sys.argv[1:]])
