"""Checks that need newer packages than the distribution's. The arguments name one, and its own."""

import io
import os
import sys

os.environ["SCIPY_ARRAY_API"] = "1"

import clserve
import numpy as np
import numpy_cases


def cases(gpu, *subjects):
    """A subject that starts with + stands for its sample."""
    for subject in subjects:
        for line in numpy_cases.lines(subject.removeprefix("+"), sample=subject.startswith("+")):
            numpy_cases.check(gpu, line)


def printing_and_dlpack(gpu):
    for host in (np.arange(5000.0), np.ones((99, 99), "f4"), np.arange(10**6, 10**6 + 2000)):
        for width in range(60, 90):
            with np.printoptions(linewidth=width):
                assert repr(gpu.asarray(host)) == repr(host)
        assert repr(gpu.asarray(host)[(0,) * host.ndim]) == repr(host.flat[0])
        assert np.array_equal(np.from_dlpack(gpu.asarray(host), device="cpu"), host)


def scikit_learn(gpu):
    import sklearn
    from sklearn import linear_model, metrics, pipeline, preprocessing

    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 6)) * np.arange(1, 7) + 3
    y = x @ rng.normal(size=6) + rng.normal(size=300)
    labels = (y > np.median(y)).astype(int)

    def fit(x, y, labels):
        scaler = preprocessing.StandardScaler()
        model = pipeline.make_pipeline(scaler, linear_model.LogisticRegression()).fit(x, labels)
        guess = model.predict(x)
        return [scaler.scale_, model[-1].coef_, guess], metrics.accuracy_score(labels, guess)

    expected, expected_score = fit(x, y, labels)
    with sklearn.config_context(array_api_dispatch=True):
        actual, score = fit(*map(gpu.asarray, (x, y, labels)))
    assert score == expected_score > 0.9
    for found, wanted in zip(actual, expected, strict=True):
        assert isinstance(found, clserve.Array)
        np.testing.assert_allclose(found.get(), wanted, rtol=1e-6)


def matplotlib(gpu):
    from matplotlib.figure import Figure

    def picture(x, image):
        figure, pixels = Figure(), io.BytesIO()
        lines, points, colours, contours, bars, counts = figure.subplots(2, 3).flat
        lines.plot(x, image[0], x, image[:, :2])
        lines.axhline(x[2])
        lines.set_xlim(x[1], x[-1])
        lines.set_title(f"{x[3]:.2f}")
        points.scatter(x, image[1], c=image[2])
        colours.imshow(image.T, vmax=x[4])
        contours.contourf(x, x, image)
        bars.bar(x, image[3])
        counts.hist(image[4])
        figure.savefig(pixels, format="raw")
        return pixels.getvalue()

    x, image = np.linspace(0, 1, 20), np.random.default_rng(0).random((20, 20))
    assert picture(gpu.asarray(x), gpu.asarray(image)) == picture(x, image) != picture(x, -image)


if __name__ == "__main__":
    assert np.lib.NumpyVersion(np.__version__) >= "2.2.0"
    with clserve.connect() as session:
        globals()[sys.argv[1]](session, *sys.argv[2:])
