"""spark-submit jobs/merge.py --help"""

import sys

from spark_roc.__main__ import main

if __name__ == "__main__":
    main(["merge", *sys.argv[1:]])
