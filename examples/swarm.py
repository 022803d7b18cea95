"""A particle swarm on a mixed space, continued with a larger budget."""

from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import foldwise as fw

X, y = load_digits(return_X_y=True)
pipeline = make_pipeline(PCA(random_state=0), SVC())
space = {
    "pca__n_components": fw.Ordinal([5, 10, 20, 40]),
    "svc__C": fw.Real(1e-2, 1e3, log=True),
    "svc__gamma": fw.Real(1e-5, 1e-1, log=True),
    "svc__kernel": ["rbf", "poly"],
    "svc__degree": fw.Int(2, 4, when={"svc__kernel": ["poly"]}),
}

swarm = fw.Swarm(n_particles=3)
first = fw.SearchCV(pipeline, space, strategy=swarm, n_iter=10, random_state=0).fit(X, y)
print(first.results_, end="\n\n")

# The budget ended inside the fourth generation. Its two other particles run first.
more = fw.SearchCV(pipeline, space, strategy=swarm, n_iter=20, initial=first).fit(X, y)
print(more.results_.table()[["candidate", "generation", "particle", "status", "mean"]][8:14])
print(more.results_)
