"""A Belfry worker on pika, following docs/protocol.md. Replace `handle` with your work.

    BELFRY_AMQP=amqp://user:password@host:5672/vhost python3 worker.py JOB [QUEUE]

It exits if it loses the broker, so run it under something that restarts it.
"""

import json
import math
import os
import socket
import sys
import time
import uuid
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime, timezone
from typing import Any, Optional

import pika
from pika.adapters.blocking_connection import BlockingChannel

Message = dict[str, Any]

BEAT_SECONDS = 5
DELAY_UNIT_MS = 250
MAX_DELAY_MS = (2**15 - 1) * DELAY_UNIT_MS


class Permanent(Exception):
    """A failure that another attempt cannot cure."""


def handle(task: Message) -> Any:
    """Does the work, and returns the run's output. An exception fails the attempt."""
    payload = task.get("payload") or {}
    if "name" not in payload:
        raise Permanent("the payload has no name")
    time.sleep(payload.get("seconds", 0))
    if task["attempt"] <= payload.get("failures", 0):
        raise RuntimeError("not this time")
    return {"greeting": f"Hello, {payload['name']}"}


def now() -> str:
    return datetime.now(timezone.utc).isoformat()


class Worker:
    def __init__(self, url: str, job: str, queue: str) -> None:
        self.job, self.queue = job, queue
        self.id = f"python-{uuid.uuid4().hex[:12]}"
        self.started_at, self.beat_at = now(), -math.inf
        self.running: Optional[Message] = None
        self.connection = pika.BlockingConnection(pika.URLParameters(url))
        self.channel: BlockingChannel = self.connection.channel()
        self.channel.confirm_delivery()
        self.channel.basic_qos(prefetch_count=1)
        # The handler has its own thread, so that this one can keep reporting.
        self.thread = ThreadPoolExecutor(max_workers=1)

    def run(self) -> None:
        for delivery, properties, body in self.channel.consume(f"belfry.queue.{self.queue}", inactivity_timeout=1):
            self.beat()
            if delivery is not None:
                self.process(body, properties.message_id)
                self.channel.basic_ack(delivery.delivery_tag)

    def process(self, body: bytes, message_id: Optional[str]) -> None:
        try:
            task = json.loads(body)
            report = {key: task[key] for key in ("run_id", "part", "epoch", "hop") if key in task}
            report["attempt"], policy = task["attempt"], task["retry"]
        except (ValueError, KeyError, TypeError) as error:
            self.bury(body, message_id, f"the task does not decode: {error!r}")
            return
        try:
            if task.get("schema") != 1 or task.get("job") != self.job:
                raise Permanent(f"this worker takes only schema 1 tasks of {self.job}")
            result = {"state": "succeeded", "output": self.attempt(task, report)}
        except pika.exceptions.AMQPError:
            raise
        except Exception as error:
            reason = f"{type(error).__name__}: {error}"[:1000]
            if isinstance(error, Permanent) or task["attempt"] >= policy["attempts"]:
                self.bury(body, message_id, reason)
                result = {"state": "failed", "error": reason}
            else:
                delay = self.retry(task, message_id)
                result = {"state": "retrying", "error": reason, "next_attempt": task["attempt"] + 1, "delay_ms": delay}
        if not task.get("no_results"):
            self.tell({"reports": [{**report, **result, "finished_at": now()}]})

    def attempt(self, task: Message, report: Message) -> Any:
        self.connection.sleep(task.pop("hold_ms", 0) / 1000)
        report["started_at"] = now()
        if not task.get("no_results"):
            self.running = {**report, "state": "running"}
            self.tell({"reports": [self.running]})
        outcome: Future[Any] = self.thread.submit(handle, task)
        while not outcome.done():
            self.connection.sleep(0.01)
            self.beat()
        self.running = None
        json.dumps(outcome.result(), allow_nan=False)  # An output that is not JSON fails the attempt.
        return outcome.result()

    def retry(self, task: Message, message_id: Optional[str]) -> int:
        """Sends the task round again, and returns the delay in milliseconds."""
        policy = task["retry"]
        delay: int = min(policy["backoff_ms"] * 2 ** (task["attempt"] - 1), policy["max_backoff_ms"], MAX_DELAY_MS)
        digits = f"{math.ceil(delay / DELAY_UNIT_MS):015b}"
        again = {**task, "hop": task.get("hop", 0) + 1, "attempt": task["attempt"] + 1}
        self.publish("belfry.retry", ".".join([*digits, self.queue]), json.dumps(again).encode(), message_id)
        return delay

    def bury(self, body: bytes, message_id: Optional[str], reason: str) -> None:
        name = f"belfry.dead.{self.queue}"
        self.channel.queue_declare(name, durable=True, arguments={"x-queue-type": "quorum", "x-delivery-limit": 2_000_000_000})
        self.channel.exchange_declare(name, "fanout", durable=True)
        self.channel.queue_bind(name, name, "")
        self.publish(name, "", body, message_id, {"belfry-error": reason})

    def beat(self) -> None:
        """Says every few seconds that the worker is alive, and renews the lease of its task."""
        if time.monotonic() - self.beat_at < BEAT_SECONDS:
            return
        self.beat_at = time.monotonic()
        reports = [self.running] if self.running else []
        heartbeat = {
            "host": socket.gethostname(), "pid": os.getpid(), "sent_at": now(), "started_at": self.started_at,
            "queues": [{"name": self.queue, "jobs": [self.job], "concurrency": 1}], "running": len(reports),
        }
        self.tell({"heartbeat": heartbeat, "reports": reports})

    def tell(self, results: Message) -> None:
        self.publish("belfry.results", "", json.dumps({"schema": 1, "worker": self.id, **results}).encode())

    def publish(self, exchange: str, key: str, body: bytes, message_id: Optional[str] = None, headers: Optional[Message] = None) -> None:
        """Returns once the broker has confirmed the message."""
        properties = pika.BasicProperties(content_type="application/json", delivery_mode=2, message_id=message_id, headers=headers)
        self.channel.basic_publish(exchange, key, body, properties, mandatory=True)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3) or "BELFRY_AMQP" not in os.environ:
        sys.exit(__doc__)
    Worker(os.environ["BELFRY_AMQP"], job=sys.argv[1], queue=sys.argv[-1]).run()
