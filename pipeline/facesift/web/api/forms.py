"""The one file of a multipart form, as it arrives.

Starlette's reader takes a file with only `filename*=` for text, and copies each to a folder first.
"""

from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import fields
from email.errors import HeaderParseError
from email.header import decode_header, make_header
from email.message import Message
from email.utils import collapse_rfc2231_value

from fastapi import HTTPException, Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from facesift.jobs.options import JobOptions

_DISPOSITION = "content-disposition"
_MOST_PARTS = 33
# Upload widgets add fields of their own, which are passed over. These would be meant for us.
_FOR_THE_URL = ("uri", "reference", "metadata")
_NOT_FOR_A_FORM = {*_FOR_THE_URL, *(each.name for each in fields(JobOptions))}


class Form:
    def __init__(self, request: Request) -> None:
        self._request = request
        self.filename: str | None = None  # known by the time of the first chunk
        self._headers: list[tuple[bytearray, bytearray]] = []
        self._arrived: list[bytes] = []
        self._parts, self._is_in_file, self._has_ended = 0, False, False

    async def chunks(self) -> AsyncIterator[bytes]:
        async for chunk in self.parts():
            yield chunk
        if not self._has_ended:
            raise HTTPException(400, "The form is malformed or cut short; send the file itself.")
        if self.filename is None:
            raise HTTPException(400, "The form has no file; add one, by any name.")

    async def parts(self) -> AsyncIterator[bytes]:
        """Of its file, if it has one."""
        _, options = parse_options_header(self._request.headers["content-type"])
        with suppress(FormParserError):
            parser = MultipartParser(
                options.get(b"boundary", b""),
                {
                    "on_header_begin": lambda: self._headers.append((bytearray(), bytearray())),
                    "on_header_field": lambda data, at, to: self._headers[-1][0].extend(
                        data[at:to]
                    ),
                    "on_header_value": lambda data, at, to: self._headers[-1][1].extend(
                        data[at:to]
                    ),
                    "on_headers_finished": self._begin_part,
                    "on_part_data": self._take,
                    "on_end": self._end,
                },
            )
            async for received in self._request.stream():
                parser.write(received)
                while self._arrived:
                    yield self._arrived.pop(0)

    def _begin_part(self) -> None:
        headers, self._headers, self._parts = self._headers, [], self._parts + 1
        part = Message()
        for name, value in headers:
            if name.lower() == _DISPOSITION.encode():
                part[_DISPOSITION] = value.decode(errors="replace")
        try:
            field, filename = part.get_param("name", header=_DISPOSITION), _filename(part)
        except (TypeError, ValueError) as error:
            raise FormParserError from error
        self._is_in_file = filename is not None
        if self._parts > _MOST_PARTS:
            raise HTTPException(400, "Too many fields; send only the file.")
        if self._is_in_file and self.filename is not None:
            raise HTTPException(400, "Too many files; send one in each request.")
        if self._is_in_file:
            self.filename = filename
        elif field in _NOT_FOR_A_FORM:
            remedy = "it is an option of `facesift serve`"
            remedy = f"give it as ?{field}=" if field in _FOR_THE_URL else remedy
            raise HTTPException(422, f"A form cannot set {field}; {remedy}.")

    def _take(self, data: bytes, start: int, end: int) -> None:
        if self._is_in_file:
            self._arrived.append(data[start:end])

    def _end(self) -> None:
        self._has_ended = True


def _filename(part: Message) -> str | None:
    """`filename*=` comes last, and wins. .NET writes `filename=` as e-mail does."""
    for key, value in reversed(part.get_params([], header=_DISPOSITION)):
        if key == "filename":
            name = collapse_rfc2231_value(value)
            with suppress(HeaderParseError, LookupError, ValueError):
                return str(make_header(decode_header(name))) if name.startswith("=?") else name
            return name
    return None
