"""Adds live requests to a stored conversation, which several processes may be writing at once.

A conversation is stored in parts of about MAX_TURNS turns. Its last part is rewritten whole, so that a name which only
a later turn labels is replaced in the earlier ones too.
"""

from collections.abc import Callable, Sequence
from zlib import crc32

from msgspec import Struct, field, json
from msgspec.structs import asdict, replace

from evaluator_agent.production.exchange import MAX_TURNS, Exchange, append_exchange, join_events
from evaluator_agent.store.traffic import TrafficRecord, TrafficStream
from evaluator_agent.trajectory.events import Event, Trajectory
from evaluator_agent.trajectory.messages import from_messages


class ConversationPart(Trajectory):
    turns_before: int = 0
    # Of the user's words in each turn, and too short to give them away.
    checksums: list[int] = field(default_factory=list)
    # Turns that were copied from a later request's history, while another process may still be about to store them.
    copied: list[tuple[int, int]] = field(default_factory=list)  # index in the conversation, and checksum


_decode = json.Decoder(ConversationPart).decode


class ConversationWriter(Struct):
    """One conversation's writer in one process."""

    conversation: str
    sanitize: Callable[[Trajectory], Trajectory]
    # What this process last wrote, and the same before it was sanitized.
    written: tuple[bytes, ConversationPart] | None = None

    def add(self, stream: TrafficStream, exchanges: Sequence[Exchange]) -> None:
        """Store all of the exchanges, or none."""
        record = stream.latest(self.conversation, "conversation")
        parts = self._merge(record, exchanges)  # redacting is slow, so first try without the store's lock
        with stream.store.transaction():
            if (current := stream.latest(self.conversation, "conversation")) != record:
                record, parts = current, self._merge(current, exchanges)
            if record:
                stream.rewrite(record, parts[0][0])
            stream.add((self.conversation, "conversation", part) for part, _ in parts[bool(record) :])
        self.written = json.encode(parts[-1][0]), parts[-1][1]

    def _merge(
        self, record: TrafficRecord | None, exchanges: Sequence[Exchange]
    ) -> list[tuple[Trajectory, ConversationPart]]:
        """The last stored part and any new ones, each sanitized and as it is."""
        is_sanitized = False
        if record is None:
            parts = [ConversationPart([])]
        elif self.written and self.written[0] == record.data:
            parts = [self.written[1]]
        else:
            parts, is_sanitized = [_decode(record.data)], True
        for exchange in exchanges:
            last, history = parts[-1], _turns(from_messages(exchange.earlier_messages))
            if last.turns_before and not self.written:  # the redactor has yet to learn the earlier parts' names
                self.sanitize(Trajectory(join_events(history[: last.turns_before])))
            last = parts[-1] = _with_history(last, history, prefer_history=is_sanitized and len(parts) == 1)
            if (place := (len(history), _checksum(exchange.trajectory.events))) in last.copied:
                parts[-1] = _in_place_of_copy(last, exchange, place)
                continue
            if len(turns := _turns(last)) >= MAX_TURNS and exchange.part == "turn" and not exchange.resumes_interrupt:
                parts.append(
                    ConversationPart([], turns_before=last.turns_before + len(turns), copied=last.copied[-MAX_TURNS:])
                )
            parts[-1] = _with_exchange(parts[-1], exchange)
        return [(self.sanitize(part), part) for part in parts]


def read_conversation(stream: TrafficStream, conversation: str) -> Trajectory:
    parts = [_decode(record.data) for record in stream.records_of(conversation)]
    tools = {name: description for part in parts for name, description in part.tools.items()}
    return replace(parts[-1], events=join_events(part.events for part in parts), tools=tools)


def _with_history(part: ConversationPart, history: list[list[Event]], *, prefer_history: bool) -> ConversationPart:
    """Add the turns that only the request's history shows, if it agrees with the stored ones."""
    stored, shown = _turns(part), history[part.turns_before :]
    checksums = [*map(_checksum, shown)]
    if len(part.checksums) != len(stored) or checksums[: len(stored)] != part.checksums:
        return part
    # Redacting a stand-in again would give one detail two of them. But a client's history may lack the tool calls.
    if prefer_history and len(Trajectory(join_events(shown[: len(stored)])).calls) >= len(part.calls):
        stored = shown[: len(stored)]
    copied = [*enumerate(checksums, part.turns_before)][len(stored) :]
    events = join_events([*stored, *shown[len(stored) :]])
    return replace(part, events=events, checksums=checksums, copied=part.copied + copied)


def _in_place_of_copy(part: ConversationPart, exchange: Exchange, place: tuple[int, int]) -> ConversationPart:
    turns = _turns(part)
    if (index := place[0] - part.turns_before) >= 0:
        turns[index] = exchange.trajectory.events
    return replace(part, events=join_events(turns), copied=[each for each in part.copied if each != place])


def _with_exchange(part: ConversationPart, exchange: Exchange) -> ConversationPart:
    checksum, checksums = _checksum(exchange.trajectory.events), part.checksums
    if exchange.part == "continued turn" and checksums[-1:] == [checksum]:
        checksums = checksums[:-1]
    else:  # the last turn is another request's
        exchange = replace(exchange, part="turn")
    if not part.system_prompt:
        part = replace(part, system_prompt=from_messages(exchange.earlier_messages[:1]).system_prompt)
    whole = append_exchange(part, exchange, max_turns=len(part.events) + 1)
    return ConversationPart(
        **asdict(whole), turns_before=part.turns_before, checksums=[*checksums, checksum], copied=part.copied
    )


def _turns(trajectory: Trajectory) -> list[list[Event]]:
    """The events, split before each user message."""
    turns: list[list[Event]] = []
    for event in trajectory.events:
        if event.event_type == "user_input" or not turns:
            turns.append([])
        turns[-1].append(event)
    return turns


def _checksum(turn: list[Event]) -> int:
    return crc32(turn[0].content.encode(errors="replace")) & 0xFFFF
