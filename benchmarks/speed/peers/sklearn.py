"""scikit-learn's linear programme, solved by HiGHS."""

from sklearn.linear_model import QuantileRegressor


def prepare(job, X, y, domain, alphas, groups):
    def fit():
        model = QuantileRegressor(quantile=job.quantile, alpha=alphas[-1]).fit(X, y)
        return model.alpha, model.intercept_, model.coef_

    return fit
