"""The observations behind the averages that pool a model's classes, from those of each class against the rest."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_roc._engines.publishing import by_score
from spark_roc._model.keys import CLASS_POSITION, MEMBER
from spark_roc._model.settings import Settings

COPY = "copy"  # numbers the copies of a row


def micro(counted: DataFrame, settings: Settings) -> DataFrame:
    """Of observations, or of buckets."""
    return counted.withColumn("score_position", by_score([target.model for target in settings.targets]))


def one_against_one(observed: DataFrame, settings: Settings) -> DataFrame:
    """Each ordered pair of classes is a member, ranked by the first one's score. One copy of a row has its checksum."""
    count, label = len(settings.classes), F.col(CLASS_POSITION)
    own = F.col("score_position") % count
    rivals = F.when(label == own, F.array_except(F.sequence(F.lit(0), F.lit(count - 1)), F.array(own))).otherwise(
        F.array(label)
    )
    copies = observed.select("*", F.posexplode(rivals).alias(COPY, "rival"))
    checksum = F.when(F.col(COPY) == 0, F.col("checksum")).otherwise(0)
    return micro(copies.withColumns({MEMBER: own * count + F.col("rival"), "checksum": checksum}), settings)
