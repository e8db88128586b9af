"""river and Vowpal Wabbit, which learn from every row of the history and then from each label as it arrives."""

import re

import numpy as np


def progressive(learner, rows, delay, first):
    """Predict each row from `first` on, after learning the labels that had arrived before its time."""
    learn, predict = learner
    times, texts, labels = rows.when.to_numpy(), rows.text.tolist(), rows.label.tolist()
    found, done = [], 0
    for row, known in enumerate(np.searchsorted(times, times[first:] - delay), first):
        for earlier in range(done, known):
            learn(texts[earlier], labels[earlier])
        found.append(predict(texts[row]))
        done = known
    return found


def river_bayes(_):
    from river import feature_extraction, naive_bayes

    model = feature_extraction.BagOfWords() | naive_bayes.MultinomialNB(alpha=0.1)
    return model.learn_one, model.predict_one


def river_softmax(_):
    from river import feature_extraction, linear_model, optim

    words, model = feature_extraction.TFIDF(), linear_model.SoftmaxRegression(optim.SGD(0.5))

    def learn(text, label):
        words.learn_one(text)
        model.learn_one({**words.transform_one(text), "": 0.3}, label)

    return learn, lambda text: model.predict_one({**words.transform_one(text), "": 0.3})


def vowpal_wabbit(flags):
    """It needs the number of labels in advance. Its features are words, word pairs and character 4-grams."""

    def make(names):
        import vowpalwabbit

        model = vowpalwabbit.Workspace(f"--oaa {len(names)} -b 24 --ngram w2 --quiet {flags}")

        def features(text):
            words = re.findall(r"\w+", text.lower())
            grams = [f"_{word}_"[at : at + 4] for word in words for at in range(len(word) - 1)]
            return f"|w {' '.join(words)} |c {' '.join(grams)}"

        return (
            lambda text, label: model.learn(f"{names.index(label) + 1} {features(text)}"),
            lambda text: names[model.predict(features(text)) - 1],
        )

    return make


PEERS = {
    "river": {"bayes": river_bayes, "softmax": river_softmax},
    "Vowpal Wabbit": {
        "default": vowpal_wabbit(""),
        "logistic": vowpal_wabbit("--loss_function logistic -l 1"),
        "constant": vowpal_wabbit("--loss_function logistic --sgd --power_t 0 -l 0.05"),
    },
}
