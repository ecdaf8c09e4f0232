"""Write a GRU from arrays, and train it to predict the characters of Python's built-in help.

It reaches a perplexity under 6 on text that it has not seen, where the characters' frequencies
alone give about 25.
"""

import argparse
from pydoc_data.topics import topics

import mlarr
from mlarr import autograd, gluon, np, npx

HIDDEN_SIZE, BATCH_SIZE, LENGTH = 128, 32, 32

Parameters = dict[str, np.ndarray]


def load_text() -> tuple[list[str], np.ndarray]:
    """The alphabet, and the text as positions in it. Repeated paragraphs are left out."""
    paragraphs = (
        " ".join(each.split()) for topic in topics.values() for each in topic.split("\n\n")
    )
    text = " ".join(dict.fromkeys(paragraphs)).lower()
    alphabet = sorted(set(text))
    codes = {character: code for code, character in enumerate(alphabet)}
    return alphabet, np.array([codes[character] for character in text], dtype="int64")


def make_parameters(alphabet_size: int) -> Parameters:
    """For the reset gate, the update gate and the candidate state, and then for the output."""
    parameters = {}
    for gate in "ruh":
        parameters[f"w_i{gate}"] = np.random.normal(0, 0.5, (alphabet_size, HIDDEN_SIZE))
        parameters[f"w_h{gate}"] = np.random.normal(0, 0.05, (HIDDEN_SIZE, HIDDEN_SIZE))
        parameters[f"b_{gate}"] = np.zeros(HIDDEN_SIZE)
    parameters["w_ho"] = np.random.normal(0, 0.05, (HIDDEN_SIZE, alphabet_size))
    parameters["b_o"] = np.zeros(alphabet_size)
    for parameter in parameters.values():
        parameter.attach_grad()
    return parameters


@mlarr.jit
def predict(p: Parameters, codes: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scores for what follows each of the (time, batch) codes, and the last state."""

    def step(driven: list[np.ndarray], state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        reset = npx.sigmoid(driven[0] + state @ p["w_hr"])
        update = npx.sigmoid(driven[1] + state @ p["w_hu"])
        candidate = np.tanh(driven[2] + (reset * state) @ p["w_hh"])
        state = update * state + (1 - update) * candidate
        return state, state

    # A row of a weight is its product with a one-hot vector.
    driven = [npx.embedding(codes, p[f"w_i{gate}"]) + p[f"b_{gate}"] for gate in "ruh"]
    states, state = npx.foreach(step, driven, state)
    return states @ p["w_ho"] + p["b_o"], state


def loss_on(p: Parameters, text: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The mean cross-entropy of the passages that begin at `starts`."""
    codes = text[np.arange(LENGTH + 1, dtype="int64")[:, None] + starts]
    scores, _ = predict(p, codes[:-1], np.zeros((len(starts), HIDDEN_SIZE)))
    return -npx.pick(npx.log_softmax(scores), codes[1:]).mean()


def continued(p: Parameters, alphabet: list[str], text: str, count: int) -> str:
    state = np.zeros((1, HIDDEN_SIZE))
    for position in range(len(text) + count - 1):
        scores, state = predict(p, np.array([[alphabet.index(text[position])]], "int64"), state)
        if position == len(text) - 1:
            text += alphabet[int((2 * scores + np.random.gumbel(size=scores.shape)).argmax())]
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    mlarr.random.seed(options.seed)

    alphabet, text = load_text()
    held_out = len(text) * 9 // 10
    test_starts = np.arange(held_out, len(text) - LENGTH, 2 * LENGTH, dtype="int64")
    p = make_parameters(len(alphabet))
    update = mlarr.optimizer.get_updater(mlarr.optimizer.Adam(learning_rate=0.01))
    gradients = [parameter.grad for parameter in p.values()]

    for step in range(1, options.steps + 1):
        with autograd.record():
            loss = loss_on(p, text, np.random.randint(0, held_out - LENGTH, BATCH_SIZE))
        loss.backward()
        gluon.utils.clip_global_norm(gradients, 1.0)
        update(list(p), gradients, list(p.values()))
        if step % 100 == 0 or step == options.steps:
            perplexity = np.exp(loss_on(p, text, test_starts))
            progress = f"step {step:3}/{options.steps}: loss {loss:.3f}"
            print(f"{progress}, test perplexity {perplexity:.2f}", flush=True)
    print(continued(p, alphabet, "the function ", 200))


if __name__ == "__main__":
    main()
