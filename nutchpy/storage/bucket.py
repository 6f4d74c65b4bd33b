"""Requests to S3, repeated while it is away, and with its errors explained."""

import errno
import time
from functools import cache
from typing import Any

import boto3
from botocore import exceptions
from botocore.config import Config

from nutchpy.errors import StorageError, UsageError

PATIENCE = 300.0

_PASSING = (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError)
_PASSING_STATUSES = (408, 409, 429, 500, 502, 503, 504)  # 409: two conditional writes met
_VARIABLES = "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_DEFAULT_REGION and AWS_ENDPOINT_URL"


def request(operation: str, patience: float = PATIENCE, **parameters: Any) -> dict[str, Any]:
    """An answer's body comes as bytes. A failed condition raises `FileExistsError`."""
    place = f"s3://{parameters['Bucket']}/{parameters.get('Key', parameters.get('Prefix', ''))}"
    deadline, pause = time.monotonic() + patience, 0.1
    while True:
        try:
            answer: dict[str, Any] = getattr(_client(), operation)(**parameters)
            return answer | {"Body": answer["Body"].read()} if "Body" in answer else answer
        except exceptions.ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            if status == 416:  # any range of an empty object
                return {"Body": b""}
            if status not in _PASSING_STATUSES:
                raise _refusal(status, error.response["Error"].get("Code", ""), place) from None
            cause = f"it answered {status}"
        except _PASSING as error:
            cause = type(error).__name__
        except (exceptions.BotoCoreError, ValueError) as error:
            problem = str(error).partition("\n")[0].rstrip(".:")
            raise UsageError(f"cannot use {place}: {problem}. Check {_VARIABLES}.") from None
        if time.monotonic() + pause > deadline:
            raise StorageError(
                f"cannot reach {place} ({cause}). Nothing is lost: check the server and "
                "AWS_ENDPOINT_URL, then run the command again."
            )
        time.sleep(pause)
        pause = min(2 * pause, 2)


def _refusal(status: int, code: str, place: str) -> Exception:
    if code == "NoSuchBucket":
        return UsageError(f"the bucket of {place} does not exist. Create it, or check --dir.")
    if status == 404:
        return FileNotFoundError(errno.ENOENT, "No such object", place)
    if status == 412:
        return FileExistsError(errno.EEXIST, "The object exists", place)
    return StorageError(f"S3 refused {place} ({status} {code}). Check {_VARIABLES}.")


@cache
def _client() -> Any:
    config = Config(
        retries={"total_max_attempts": 1},
        connect_timeout=5,
        read_timeout=30,
        max_pool_connections=32,
        # Parquet pages and journals have their own, and many servers refuse the newer kinds.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    return boto3.session.Session().client("s3", config=config)
