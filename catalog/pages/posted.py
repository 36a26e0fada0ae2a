"""What the forms that act on chosen photos have in common."""

from django.http import HttpRequest

from catalog.redirects import is_ours


def posted_ids(request: HttpRequest) -> list[int]:
    """One field may list many, since Django refuses a form of more than 1,000 fields."""
    ids = " ".join(request.POST.getlist("images")).replace(",", " ").split()
    if not ids or not all(text.isdecimal() and len(text) < 19 for text in ids):
        raise ValueError("Choose at least one photo.")
    return list(map(int, ids))


def way_back(request: HttpRequest) -> str:
    back = request.POST.get("next", "")
    return back if is_ours(back) else "/"
