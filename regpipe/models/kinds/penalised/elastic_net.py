"""The elastic net: a mixture of the lasso's penalty and ridge's."""

from regpipe.frozen import frozen
from regpipe.models.kinds.penalised.estimator import Penalising


@frozen
class ElasticNet(Penalising):
    alpha: float = 0.5

    name, title = "elastic_net", "elastic net"

    @property
    def lasso_share(self) -> float:
        return self.alpha


ESTIMATOR = ElasticNet()
