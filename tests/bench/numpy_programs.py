"""Whole programs, each written once as people write NumPy.

Each has a function that makes its inputs on the host, at a scale of 1 or less, and a function of
the array library and those inputs. It returns a small result, and leaves its inputs as they were.
"""

import numpy

PROGRAMS = {}


def program(make_inputs):
    def register(function):
        PROGRAMS[function.__name__] = (make_inputs, function)
        return function

    return register


def uniform(*shape, dtype="f8"):
    return numpy.random.default_rng(sum(shape)).random(shape).astype(dtype)


def sized(length, scale):
    return max(int(length * scale), 8)


@program(lambda scale: [uniform(sized(4096, scale), sized(4096, scale))])
def heat_stencil(np, start):
    u = start.copy()
    for _ in range(40):
        laplacian = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
        u[1:-1, 1:-1] += 0.2 * laplacian
    return u.mean()


@program(lambda scale: [uniform(sized(2048, scale), sized(2048, scale), dtype="f4")])
def reaction_diffusion(np, noise):
    def laplacian(z):
        rows = np.roll(z, 1, axis=0) + np.roll(z, -1, axis=0)
        return rows + np.roll(z, 1, axis=1) + np.roll(z, -1, axis=1) - 4 * z

    u, v = 1 - 0.1 * noise, 0.25 * noise
    for _ in range(50):
        reaction = u * v * v
        u += 0.16 * laplacian(u) - reaction + 0.035 * (1 - u)
        v += 0.08 * laplacian(v) + reaction - 0.1 * v
    return v.mean()


@program(lambda scale: [uniform(sized(4096, scale), sized(4096, scale)) < 0.3])
def game_of_life(np, start):
    board = start.astype(np.uint8)
    for _ in range(20):
        around = sum(
            np.roll(board, (i, j), axis=(0, 1)) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j
        )
        board = ((around == 3) | ((board == 1) & (around == 2))).astype(np.uint8)
    return board.sum()


@program(lambda scale: [uniform(sized(4096, scale), 3), uniform(sized(4096, scale))])
def n_body(np, start, mass):
    position, velocity = start.copy(), np.zeros_like(start)
    for _ in range(10):
        offsets = position[None, :, :] - position[:, None, :]
        pull = ((offsets**2).sum(axis=-1) + 0.01) ** -1.5
        velocity += 1e-4 * (offsets * (pull * mass)[:, :, None]).sum(axis=1)
        position += 1e-2 * velocity
    return (velocity**2).sum()


@program(lambda scale: [uniform(sized(2048, scale), sized(2048, scale))])
def conjugate_gradient(np, b):
    def multiply(x):
        y = 4.1 * x
        y[1:] -= x[:-1]
        y[:-1] -= x[1:]
        y[:, 1:] -= x[:, :-1]
        y[:, :-1] -= x[:, 1:]
        return y

    x, r, p = np.zeros_like(b), b.copy(), b.copy()
    size = np.sum(r * r)
    for _ in range(200):
        product = multiply(p)
        step = size / np.sum(p * product)
        x += step * p
        r -= step * product
        new_size = np.sum(r * r)
        if np.sqrt(new_size) < 1e-6:
            break
        p = r + new_size / size * p
        size = new_size
    return x.mean()


@program(lambda scale: [uniform(sized(4096, scale), sized(4096, scale))])
def power_iteration(np, matrix):
    v = np.ones(len(matrix))
    for _ in range(100):
        w = matrix @ v
        value = np.linalg.norm(w)
        v = w / value
    return value


@program(
    lambda scale: [
        uniform(sized(8192, scale), sized(784, scale), dtype="f4") - 0.5,
        numpy.arange(sized(8192, scale)) % 10,
        (uniform(sized(784, scale), sized(256, scale), dtype="f4") - 0.5) / 10,
        (uniform(sized(256, scale), 10, dtype="f4") - 0.5) / 10,
    ]
)
def training_loop(np, images, labels, first, second):
    w1, w2 = first.copy(), second.copy()
    b1, b2 = np.zeros(w1.shape[1], np.float32), np.zeros(10, np.float32)
    batch = len(images) // 8
    for _ in range(8):
        for start in range(0, 8 * batch, batch):
            x, y = images[start : start + batch], labels[start : start + batch]
            hidden = np.maximum(x @ w1 + b1, 0)
            scores = hidden @ w2 + b2
            odds = np.exp(scores - scores.max(axis=1, keepdims=True))
            chances = odds / odds.sum(axis=1, keepdims=True)
            loss = -np.log(chances[np.arange(batch), y]).mean()
            error = (chances - (y[:, None] == np.arange(10))) / batch
            back = (error @ w2.T) * (hidden > 0)
            w2 -= 0.1 * (hidden.T @ error)
            b2 -= 0.1 * error.sum(axis=0)
            w1 -= 0.1 * (x.T @ back)
            b1 -= 0.1 * back.sum(axis=0)
    return loss


@program(lambda scale: [uniform(sized(500_000, scale**2), 64) - 0.5])
def logistic_regression(np, x):
    y = x[:, 0] + x[:, 1] > 0
    w = np.zeros(x.shape[1])
    for _ in range(50):
        p = 1 / (1 + np.exp(-(x @ w)))
        w -= 0.5 * (x.T @ (p - y)) / len(y)
    return -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))


@program(lambda scale: [uniform(sized(200_000, scale**2) + 200, 16)])
def k_means(np, points):
    centres = points[:8].copy()
    for _ in range(10):
        distances = ((points[:, None, :] - centres[None, :, :]) ** 2).sum(axis=2)
        nearest = distances.argmin(axis=1)
        centres = np.stack([points[nearest == k].mean(axis=0) for k in range(8)])
    return distances.min(axis=1).mean()


@program(lambda scale: [numpy.linspace(-1.5, 1.5, sized(2048, scale))])
def mandelbrot_masks(np, axis):
    c = axis[None, :] - 0.5 + 1j * axis[:, None]
    z, counts = np.zeros_like(c), np.zeros(c.shape, np.int32)
    for step in range(30):
        inside = np.abs(z) < 2
        z[inside] = z[inside] ** 2 + c[inside]
        counts[inside] = step
    return counts.mean()


@program(lambda scale: [uniform(sized(10_000_000, scale**2)) + 0.5])
def option_prices(np, moneyness):
    def normal_below(x):
        k = 1 / (1 + 0.2316419 * np.abs(x))
        series = k * (0.31938 + k * (-0.35656 + k * (1.78148 + k * (-1.82126 + k * 1.33027))))
        tail = 0.39894 * np.exp(-0.5 * x * x) * series
        return np.where(x > 0, 1 - tail, tail)

    total = 0
    for years in (0.25, 0.5, 1.0, 2.0, 4.0):
        spread = 0.3 * years**0.5
        d = (np.log(moneyness) + 0.065 * years) / spread
        price = moneyness * normal_below(d) - 0.98**years * normal_below(d - spread)
        total += price.mean()
    return total


@program(lambda scale: [(uniform(sized(3000, scale), sized(4000, scale), 3) * 255).astype("u1")])
def image_filters(np, photo):
    def correlate(image, weights):
        reach = len(weights) // 2
        padded = np.pad(image, reach, mode="reflect")
        result = np.zeros_like(image)
        for i, row in enumerate(weights):
            for j, weight in enumerate(row):
                result += weight * padded[i : i + image.shape[0], j : j + image.shape[1]]
        return result

    rgb = photo.astype(np.float32) / 255
    grey = 0.299 * rgb[..., 0] + 0.587 * rgb[..., 1] + 0.114 * rgb[..., 2]
    binomial = [1, 4, 6, 4, 1]
    soft = correlate(grey, [[a * b / 256 for a in binomial] for b in binomial])
    across = correlate(soft, [[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])
    down = correlate(soft, [[-1, -2, -1], [0, 0, 0], [1, 2, 1]])
    edges = np.hypot(across, down)
    edges[edges < edges.mean()] = 0
    return np.clip(edges * 255, 0, 255).astype(np.uint8).mean()


@program(lambda scale: [uniform(sized(1_000_000, scale**2) + 100) * 2 - 1])
def least_squares(np, t):
    y = np.sin(3 * t) + 0.1 * np.cos(40 * t)
    design = np.cos(np.arccos(t)[:, None] * np.arange(24))
    weights = np.ones_like(t)
    for _ in range(5):
        weighted = design * weights[:, None]
        fit = np.linalg.solve(weighted.T @ design, weighted.T @ y)
        weights = 1 / np.maximum(np.abs(y - design @ fit), 0.01)
    plain = np.linalg.lstsq(design, y, rcond=None)[0]
    return np.abs(fit).sum() + np.abs(plain).sum()


@program(lambda scale: [uniform(sized(1000, scale)), sized(3000, scale)])
def pendulums(np, start, steps):
    angle, speed = start.copy(), np.zeros_like(start)
    for _ in range(steps):
        speed += 0.001 * (-9.81 * np.sin(angle) - 0.1 * speed)
        angle += 0.001 * speed
    return np.abs(angle).mean()


@program(lambda scale: [uniform(3, sized(1000, scale)), sized(500, scale)])
def lorenz_steps(np, state, steps):
    def slope(s):
        x, y, z = s
        return np.stack([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])

    dt = 0.002
    for _ in range(steps):
        k1 = slope(state)
        k2 = slope(state + dt / 2 * k1)
        k3 = slope(state + dt / 2 * k2)
        k4 = slope(state + dt * k3)
        state = state + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    return np.abs(state).mean()


@program(lambda scale: [uniform(sized(4096, scale), sized(128, scale) // 2)])
def gram_schmidt(np, columns):
    q = columns.copy()
    for j in range(q.shape[1]):
        for i in range(j):
            q[:, j] -= np.dot(q[:, i], q[:, j]) * q[:, i]
        q[:, j] /= np.linalg.norm(q[:, j])
    return np.abs(q).sum()
