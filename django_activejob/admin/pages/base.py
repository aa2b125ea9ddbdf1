"""What all the pages share: permissions, the admin's frame, and the way back."""
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.generic import TemplateView

from django_activejob import operations

MOST_QUEUED_COUNTED = 200_000


class Page(TemplateView):
    name = ""  # In its URL, and of its template.
    title: Any = ""
    model_admin: Any = None

    @classmethod
    def url_name(cls) -> str:
        return f"activejob_jobrecord_{cls.name}"

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        self.may_change = self.model_admin.has_change_permission(request)
        may_look = self.may_change or self.model_admin.has_view_permission(request)
        if not (self.may_change if request.method == "POST" else may_look):
            raise PermissionDenied
        request.current_app = self.model_admin.admin_site.name  # type: ignore[attr-defined]
        self.status = operations.Status(MOST_QUEUED_COUNTED)
        return super().dispatch(request, *args, **kwargs)

    def get_template_names(self) -> list[str]:
        return [self.template_name or f"admin/activejob/{self.name}.html"]

    def get_context_data(self, **contents: Any) -> dict[str, Any]:
        frame = {
            **self.model_admin.admin_site.each_context(self.request),
            "title": self.title,
            "subtitle": None,
            "opts": self.model_admin.opts,
            "may_change": self.may_change,
            "pages": [
                (page.title, self.url(page.name), page.name == self.name)
                for page in self.model_admin.pages
            ],
        }
        if "X-Refresh" in self.request.headers:
            frame["messages"] = ()  # They are for the page that a person opens next.
        return super().get_context_data(**{**frame, **contents})

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self.render_to_response(self.get_context_data(**self.contents()))

    def contents(self) -> dict[str, Any]:
        raise NotImplementedError

    def url(self, name: str, *args: Any) -> str:
        site = self.model_admin.admin_site.name
        return reverse(f"admin:activejob_jobrecord_{name}", args=args, current_app=site)

    def say(self, text: str, has_worked: bool) -> None:
        level = messages.SUCCESS if has_worked else messages.WARNING
        self.model_admin.message_user(self.request, text, level)

    def back_url(self) -> str:
        """The page whose form was sent."""
        url = self.request.POST.get("next", "")
        is_here = url_has_allowed_host_and_scheme(url, allowed_hosts=None)
        return url if is_here else self.request.get_full_path()

    def go_back(self) -> HttpResponse:
        return HttpResponseRedirect(self.back_url())
