import pytest
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder
from sklearn.metrics import roc_auc_score

from spark_roc import SparkRocError, roc_auc
from spark_roc.ml import RocAucEvaluator
from tests.support import close


@pytest.fixture(scope="module")
def rows(spark):
    plain = spark.range(200).selectExpr(
        "double(id % 2) AS y", "sin(id) + id % 2 AS a", "cos(id) AS b", "id % 3 + 1 AS w"
    )
    return VectorAssembler(inputCols=["a", "b"], outputCol="features").transform(plain)


def test_it_takes_the_place_of_mllibs_in_cross_validation(rows, tmp_path):
    model = LogisticRegression(labelCol="y", maxIter=3)
    grid = ParamGridBuilder().addGrid(model.regParam, [0.1]).build()

    def validated(evaluator):
        return CrossValidator(estimator=model, estimatorParamMaps=grid, evaluator=evaluator, numFolds=2, seed=1).fit(
            rows
        )

    ours = validated(RocAucEvaluator(labelCol="y", weightCol="w"))
    assert ours.avgMetrics == close(
        validated(BinaryClassificationEvaluator(labelCol="y", weightCol="w", numBins=0)).avgMetrics
    )
    ours.save(str(tmp_path / "model"))
    assert CrossValidatorModel.load(str(tmp_path / "model")).getEvaluator().getWeightCol() == "w"


def test_it_saves_and_loads(rows, tmp_path):
    RocAucEvaluator().setLabelCol("y").setRawPredictionCol("a").save(str(tmp_path / "evaluator"))
    loaded = RocAucEvaluator.load(str(tmp_path / "evaluator"))
    assert loaded.isLargerBetter()
    assert loaded.evaluate(rows) == close(roc_auc_score(*zip(*rows.select("y", "a").collect(), strict=True)))


def test_three_classes_get_advice_that_can_be_followed(spark):
    rows = spark.range(3).selectExpr("double(id) AS label", "array(0.1d, 0.2d, id) AS probability")
    with pytest.raises(SparkRocError, match=r'roc_auc\(df, score="probability", positive=2, score_index=2\)'):
        RocAucEvaluator(rawPredictionCol="probability").evaluate(rows)
    assert roc_auc(rows, score="probability", positive=2, score_index=2) == 1


def test_it_does_not_pass_for_another_metric(spark):
    with pytest.raises(SparkRocError, match="average_precision"):
        RocAucEvaluator(metricName="areaUnderPR")
