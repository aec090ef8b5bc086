"""The LangGraph stores of one trial: what they start with, and what they hold at its end."""

from collections.abc import Sequence
from contextvars import ContextVar
from copy import deepcopy
from typing import Any, cast
from weakref import WeakKeyDictionary

from langgraph.store.base import BaseStore, IndexConfig, PutOp, ensure_embeddings
from langgraph.store.memory import InMemoryStore

from evaluator_agent._util.errors import EvaluatorError, describe
from evaluator_agent._util.langgraph_project import Project
from evaluator_agent._util.references import resolve
from evaluator_agent._util.translation import t
from evaluator_agent.suite.inputs import StoreItem
from evaluator_agent.trajectory.text import as_json

# The stores that the trial's factory or setup has made. They are the trial's own, so it needs no stand-in for them.
made_stores: ContextVar[list[BaseStore] | None] = ContextVar("evaluator_agent_stores", default=None)
# What each held before that trial wrote to it, in case the factory hands it to later trials too.
_first_items: WeakKeyDictionary[BaseStore, list[PutOp]] = WeakKeyDictionary()


class TrialStores:
    def __init__(self) -> None:
        self.seed: Sequence[StoreItem] = ()
        self.index: IndexConfig | None = None  # for a graph that has no store of its own
        self.copies = False  # whether a stand-in starts with the items of the agent's own store
        self.hid_items = False  # the agent's own store held items that were not copied
        self.in_use: list[BaseStore] = []
        self._at_start: list[dict[str, Any]] = []

    def stand_in(self, original: BaseStore | None) -> BaseStore:
        """The store that the trial uses in place of `original`, with the case's items in it."""
        items: list[PutOp] = []
        if original is not None and original in (made_stores.get() or ()):
            store = original
            _first_items[store] = deepcopy(_items(store))
        else:
            store = InMemoryStore(index=self.index if original is None else getattr(original, "index_config", None))
            if isinstance(original, InMemoryStore) and self.copies:
                items = _first_items[original] if original in _first_items else _items(original)
            elif isinstance(original, InMemoryStore):
                self.hid_items |= bool(_first_items.get(original, original.search((), limit=1)))
        if items := items + [PutOp(item.namespace, item.key, item.value) for item in self.seed]:
            try:
                store.batch(deepcopy(items))
            except Exception as error:
                raise EvaluatorError(
                    t("The trial's store could not be filled: {error}", error=describe(error))
                ) from error
        if items or store is original:
            self._at_start += _as_data(store)
        self.in_use.append(store)
        return store

    def at_end(self, *, even_unchanged: bool) -> list[dict[str, Any]] | None:
        """Every item, as JSON data. None if the agent had no store."""
        items = [item for store in self.in_use for item in _as_data(store)]
        return items if self.in_use and (even_unchanged or items != self._at_start) else None


def _items(store: BaseStore) -> list[PutOp]:
    return [PutOp(item.namespace, item.key, item.value) for item in store.search((), limit=2**31)]


def _as_data(store: BaseStore) -> list[dict[str, Any]]:
    items = sorted(_items(store), key=lambda item: item.namespace)
    return [as_json({"namespace": item.namespace, "key": item.key, "value": item.value}) for item in items]


def project_index(project: Project) -> IndexConfig | None:
    """The semantic search that the project's server would give its store."""
    index = project.settings.store and project.settings.store.index
    if not index:
        return None
    embed = str(index.get("embed"))
    try:
        embeddings = ensure_embeddings(resolve(project.reference(embed)) if ".py:" in embed else embed)
    except Exception as error:
        raise EvaluatorError(
            t(
                "The store's index in {path}, {embed}, cannot be used: {error}",
                path=project.path,
                embed=embed,
                error=describe(error),
            )
        ) from error
    return cast(IndexConfig, index | {"embed": embeddings})
