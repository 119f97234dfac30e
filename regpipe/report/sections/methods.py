"""The methods that this study used, in brief."""

from regpipe.models.base import Fit
from regpipe.report.content import Paragraph, Section
from regpipe.result import StudyResult
from regpipe.selection.stability import Bootstrap, Validation
from regpipe.text import strong


def section(result: StudyResult) -> Section:
    fits = [model.fit for model in result.models if model.fit]
    topics = {
        "Fitting": _fitting(result, fits),
        "Criteria": _criteria(fits),
        "Original units": _original_units(fits),
        "Resampling": _resampling(result),
    }
    blocks = [
        Paragraph((strong(f"{topic}. "), " ".join(sentences)), "small")
        for topic, sentences in topics.items()
        if sentences
    ]
    return Section("methods", "Methods", blocks, appendix=True)


def _fitting(result: StudyResult, fits: list[Fit]) -> list[str]:
    spec, methods = result.study.spec, {fit.model.estimator.name for fit in fits}
    sentences = ["All candidates use the rows that are complete in every column that any needs."]
    if "least_squares" in methods:
        sentences.append(
            "Least squares is solved by QR factorisation, and equals R's lm() on those rows."
        )
    if "glm" in methods:
        sentences.append(
            "Generalised linear models are fitted by iteratively reweighted least squares, as R's "
            "glm() and glm.nb(). Their intervals are Wald intervals, and their leave-one-out error "
            "takes one Newton step for each row."
        )
    if spec.weights:
        sentences.append(
            "Weights mean what they do in R, and errors in original units are weighted too."
        )
    if spec.standard_errors != "classical":
        sentences.append(
            f"Standard errors are robust ({spec.standard_errors.upper()}), and so are the "
            "intervals and the Wald tests. The sequential analysis of variance stays classical."
        )
    return [*sentences, "Intervals are at 95%, and tests are two-sided."]


def _criteria(fits: list[Fit]) -> list[str]:
    sentences = [
        "With log-likelihood ℓ, k parameters and n rows, AIC is 2k − 2ℓ and BIC is k log n − 2ℓ; "
        "AICc adds 2k(k + 1)/(n − k − 1) to AIC. As in R, k includes an estimated error variance. "
        "Akaike weights are proportional to exp(−Δ/2). Ties go to fewer parameters."
    ]
    if any(not fit.model.response.is_plain for fit in fits):
        sentences.append(
            "For a transformed response g(y), ℓ includes the Jacobian, the sum of log |g′(y)|, "
            "which makes it a likelihood for y itself."
        )
    if any(fit.model.estimated for fit in fits):
        sentences.append("A Box-Cox power maximises that likelihood, and counts as a parameter.")
    return sentences


def _original_units(fits: list[Fit]) -> list[str]:
    sentences = []
    if any(not fit.model.family.is_discrete for fit in fits):
        sentences.append(
            "The ranking's adjusted R² is 1 − (SSE / residual df) / var(y), with SSE from mean "
            "predictions in original units. It equals R's for a plain response with an intercept."
        )
    if any(fit.model.response.shape != "linear" for fit in fits):
        sentences.append(
            "A fit taken back from a transformed scale estimates the median. The mean averages "
            "that step over the residuals (Duan's smearing)."
        )
    return sentences


def _resampling(result: StudyResult) -> list[str]:
    splitting, sentences = result.plan.selection.splitting, []
    spec = splitting.spec
    if isinstance(result.stability.bootstrap, Bootstrap):
        sentences.append(
            "The bootstrap draws rows with replacement and repeats every search, fit and ranking. "
            "Repeated rows favour larger models somewhat, so its shares are a guide."
        )
    if result.plan.wants_cv:
        sentences.append(
            f"A candidate's cross-validated error uses {spec.folds} folds, with its terms fixed."
        )
    if isinstance(result.stability.validation, Validation):
        sentences.append(
            "The honest error repeats the selection inside each fold. It beats the null model if "
            "it is lower and, after a search, by more than one standard error of the difference."
        )
    if sentences and spec.group:
        sentences.append(f"Rows with the same {spec.group} stay together.")
    if sentences and spec.time:
        sentences.append(
            f"Folds are predicted from earlier values of {spec.time} only, and resamples "
            "draw runs of neighbours."
        )
    return [*sentences, f"The seed is {splitting.seed}."] if sentences else []
