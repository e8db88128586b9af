"""Prometheus metrics. No label takes its value from a request, so the number of series is bounded."""

from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector

BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics:
    """Each app has its own registry, so that several can run in one process."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        shared: dict[str, Any] = {"namespace": "morrow", "registry": self.registry}
        self._requests = Counter("requests", "Requests.", ["route", "status"], **shared)
        self._latency = Histogram("request_seconds", "Request latency.", ["route"], buckets=BUCKETS, **shared)
        self.open_requests = Gauge("open_requests", "Requests waiting for the model.", ["size"], **shared)
        self.batch_texts = Histogram("batch_texts", "Texts in a batch.", buckets=[2**n for n in range(10)], **shared)
        self._predictions = Counter("predictions", "Texts by predicted label since the last swap.", ["label"], **shared)
        self._abstentions = Counter("abstentions", "Texts below the abstain threshold.", **shared)
        self._model = Info("model", "The model in use.", **shared)
        self.swaps = Counter("model_swaps", "New models that were swapped in.", **shared)
        self.rejected_models = Counter("model_refusals", "New models or lists that were rejected.", **shared)
        self.degraded = Gauge("model_folder_broken", "1 while the old model is kept after a failed reload.", **shared)
        self.feedback = Counter("feedback", "Items of feedback that were stored.", ["status"], **shared)
        self.journal_answers = Counter("journal_answers", "Answers written to the journal.", **shared)
        self.journal_dropped = Counter("journal_dropped", "Answers not kept, as the queue was full.", **shared)
        self.journal_removed = Counter("journal_removed", "Rows removed from the journal.", ["reason"], **shared)
        self.journal_queue = Gauge("journal_queue", "Answers waiting to be written.", **shared)
        self.journal_failing = Gauge("journal_failing", "1 while the journal cannot be written.", **shared)
        self.learned_rows = Gauge("online_rows", "Labelled rows that the update has learned.", **shared)
        self.waiting_rows = Gauge("online_waiting_rows", "Labelled rows that it has yet to learn.", **shared)
        self.anchored = Gauge("online_anchored", "1 while labels are treated as corrections.", **shared)
        self.fallen_back = Gauge("online_fallback", "1 while the update trails the trained model.", **shared)

    def record_request(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._latency.labels(route).observe(seconds)

    def record_predictions(self, records: list[dict[str, Any]]) -> None:
        for record in records:
            self._predictions.labels(record["label"] or "").inc()
            if record.get("abstained"):
                self._abstentions.inc()

    def set_model(self, model_id: str) -> None:
        self._model.info({"id": model_id})
        self._predictions.clear()  # otherwise the labels of earlier models would accumulate
