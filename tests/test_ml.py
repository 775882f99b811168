import pytest
from pyspark.ml import Pipeline
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve

from spark_roc import SparkRocError, roc_auc
from spark_roc.ml import RocAucEvaluator
from tests.support import SCORED, R, close


@pytest.fixture(scope="module")
def rows(spark):
    plain = spark.range(200).selectExpr(
        "double(id % 2) AS y", "sin(id) + id % 2 AS a", "cos(id) AS b", "id % 3 + 1 AS w"
    )
    return VectorAssembler(inputCols=["a", "b"], outputCol="features").transform(plain)


def test_it_takes_the_place_of_mllibs_in_cross_validation(rows, tmp_path):
    model = LogisticRegression(labelCol="y", maxIter=3)
    # The first is so strong a lasso that it leaves no feature.
    grid = ParamGridBuilder().addGrid(model.regParam, [10, 0.01]).baseOn({model.elasticNetParam: 1.0}).build()

    def validated(evaluator):
        return CrossValidator(estimator=model, estimatorParamMaps=grid, evaluator=evaluator, numFolds=2, seed=1).fit(
            rows
        )

    asked = {"labelCol": "y", "weightCol": "w", "metricName": "areaUnderPR"}
    ours = validated(RocAucEvaluator(**asked))
    theirs = BinaryClassificationEvaluator(**asked, numBins=0)
    assert ours.avgMetrics == close(validated(theirs).avgMetrics)
    assert (ours.bestModel.getRegParam(), ours.avgMetrics[1] > ours.avgMetrics[0] + 0.1) == (0.01, True)
    ours.save(str(tmp_path / "model"))
    assert CrossValidatorModel.load(str(tmp_path / "model")).getEvaluator().getMetricName() == "areaUnderPR"


def test_recall_at_a_low_fpr_picks_another_model_than_the_auc(spark):
    """`broad` ranks all rows fairly well. `sharp` is sure of two positives in five, and knows nothing of the rest."""
    rows = spark.range(1000).selectExpr(
        "double(id % 2) AS label",
        "sin(id) + cos(id * 7) + 1.3 * (id % 2) AS broad",
        "sin(id * 3) + if(id % 10 IN (1, 3), 9, 0) AS sharp",
    )
    assembler = VectorAssembler(outputCol="features")
    pipeline = Pipeline(stages=[assembler, LogisticRegression(maxIter=3)])
    grid = ParamGridBuilder().addGrid(assembler.inputCols, [["broad"], ["sharp"]]).build()

    def pick(**asked):
        validator = CrossValidator(
            estimator=pipeline, estimatorParamMaps=grid, evaluator=RocAucEvaluator(**asked), numFolds=2, seed=1
        )
        return validator.fit(rows).bestModel.stages[0].getInputCols()

    assert (pick(), pick(metricName="recallAtFpr", maxFpr=0.01)) == (["broad"], ["sharp"])


def test_the_metrics_up_to_a_false_positive_rate(rows):
    labels, scores, weights = zip(*rows.select("y", "a", "w").collect(), strict=True)
    ours = RocAucEvaluator(labelCol="y", rawPredictionCol="a", weightCol="w", metricName="partialAUC")
    with pytest.raises(SparkRocError, match="needs maxFpr"):
        ours.evaluate(rows)
    assert ours.setMaxFpr(0.1).evaluate(rows) == close(
        roc_auc_score(labels, scores, sample_weight=weights, max_fpr=0.1)
    )
    fpr, tpr, _ = roc_curve(labels, scores, sample_weight=weights, drop_intermediate=False)
    assert ours.setMetricName("recallAtFpr").evaluate(rows) == close(tpr[fpr <= 0.1].max())
    with pytest.raises(SparkRocError, match="one class only"):
        ours.evaluate(rows.where("y = 1"))


def test_each_metric_with_weights(rows):
    labels, scores, weights = zip(*rows.select("y", "a", "w").collect(), strict=True)
    for metric, peer in (("areaUnderROC", roc_auc_score), ("averagePrecision", average_precision_score)):
        ours = RocAucEvaluator(labelCol="y", rawPredictionCol="a", weightCol="w", metricName=metric)
        assert ours.evaluate(rows) == close(peer(labels, scores, sample_weight=weights))


def test_it_saves_and_loads(rows, tmp_path):
    RocAucEvaluator().setLabelCol("y").setRawPredictionCol("a").save(str(tmp_path / "evaluator"))
    loaded = RocAucEvaluator.load(str(tmp_path / "evaluator"))
    assert loaded.isLargerBetter()
    assert loaded.evaluate(rows) == close(roc_auc_score(*zip(*rows.select("y", "a").collect(), strict=True)))


def test_the_area_under_pr_starts_as_mllibs_does_after_a_tie(spark):
    for rows in (R[1:], [(0.95, 0), *R]):
        frame = spark.createDataFrame(rows, SCORED)
        asked = {"rawPredictionCol": "score", "metricName": "areaUnderPR"}
        theirs = BinaryClassificationEvaluator(**asked, numBins=0).evaluate(frame)
        assert RocAucEvaluator(**asked).evaluate(frame) == close(theirs)


def test_three_classes_get_advice_that_can_be_followed(rows):
    three = rows.withColumn("label", rows.w - 1.0)
    scored = LogisticRegression(maxIter=3).fit(three).transform(three)
    with pytest.raises(SparkRocError, match=r'roc_auc\(df, score="probability", classes=\[0, 1, 2\]\)'):
        RocAucEvaluator().evaluate(scored)
    labels, vectors = zip(*scored.select("label", "probability").collect(), strict=True)
    expected = roc_auc_score(labels, [vector.toArray() for vector in vectors], multi_class="ovr")
    assert roc_auc(scored, score="probability", classes=[0, 1, 2]) == close(expected)


def test_it_does_not_pass_for_another_metric(spark):
    with pytest.raises(SparkRocError, match="'recallAtFpr', not 'f1'"):
        RocAucEvaluator(metricName="f1")
