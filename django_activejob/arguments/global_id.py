"""The URI that stands for a model instance: ``gid://django/shop.Order/42?db=archive``."""
import re
from types import SimpleNamespace
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote_plus, unquote_plus

from django.apps import apps
from django.db import DEFAULT_DB_ALIAS, connections, router
from django.db.models import Field, Model

from django_activejob import conf
from django_activejob.arguments.serializer import Unsupported
from django_activejob.errors import SerializationError, UnreadableJob
from django_activejob.text import quoted

_URI = re.compile(r"gid://(?P<app>[^/]+)/(?P<model>[^/]+)/(?P<id>[^/?]*)(?:\?(?P<query>.*))?")


class GlobalID(NamedTuple):
    model: type[Model]
    alias: str
    id: str

    @classmethod
    def parse(cls, uri: str) -> "GlobalID":
        """Read the URI without touching a database."""
        match = _URI.fullmatch(uri.strip())
        if not match:
            raise UnreadableJob(f"{quoted(uri)} is not of the form gid://django/shop.Order/42.")
        known_apps = (conf.get("GLOBAL_ID_APP").lower(), conf.DEFAULT_GLOBAL_ID_APP)
        if match["app"].lower() not in known_apps:
            raise UnreadableJob(
                f"{quoted(uri)} belongs to another application. If its records are this "
                f"project's too, set ACTIVEJOB['GLOBAL_ID_APP'] to {quoted(match['app'])}."
            )
        alias = DEFAULT_DB_ALIAS
        if match["query"]:
            alias = dict(parse_qsl(match["query"])).get("db", alias)
        if alias not in connections:
            raise UnreadableJob(f"{quoted(uri)} names a database that is not in DATABASES.")
        return cls(model_named(match["model"]), alias, unquote_plus(match["id"]))

    @property
    def pk(self) -> Any:
        return _key_field(self.model).to_python(self.id)


def to_global_id(instance: Model) -> str:
    """The URI of a saved model instance."""
    try:
        return uri_of(instance)
    except Unsupported as error:
        raise SerializationError(f"The value given to to_global_id() {error}") from None


def uri_of(instance: Model) -> str:
    if not isinstance(instance, Model):
        raise Unsupported(f"is of type {type(instance).__name__}. Pass a model instance.")
    model = instance._meta.model
    if instance._state.adding:
        raise Unsupported(f"is an unsaved {model._meta.label}. Save it first.")
    if instance.pk is None:
        raise Unsupported(
            f"is a {model._meta.label} with no primary key, as after delete() or some "
            "bulk_create() calls. Fetch it again, or pass the values that the job needs."
        )
    uri = f"gid://{conf.get('GLOBAL_ID_APP')}/{name_of_model(model)}/{key_of(model, instance.pk)}"
    alias = router.db_for_write(model, instance=instance)
    return uri if alias == DEFAULT_DB_ALIAS else f"{uri}?db={quote_plus(alias)}"


def key_of(model: type[Model], pk: object) -> str:
    """As it stands in a URI. Raises ValidationError if it is no key of that model's."""
    field = _key_field(model)
    holder: Any = SimpleNamespace(**{field.attname: field.to_python(pk)})
    return quote_plus(field.value_to_string(holder), safe="")


def name_of_model(model: type[Model]) -> str:
    renamed = conf.get("GLOBAL_ID_MODELS").items()
    return next((name for name, each in renamed if each is model), model._meta.label)


def model_named(name: str) -> type[Model]:
    try:
        return conf.get("GLOBAL_ID_MODELS").get(name) or apps.get_model(name)
    except (LookupError, ValueError):
        raise UnreadableJob(
            f"This process has no model {quoted(name)}. If it goes by another name here, "
            "map it in ACTIVEJOB['GLOBAL_ID_MODELS']."
        ) from None


def _key_field(model: type[Model]) -> Field:
    """The field that defines the key's type: an inherited model's own is a link to its parent."""
    field: Any = model._meta.pk
    while field.is_relation:
        field = field.target_field
    return field
