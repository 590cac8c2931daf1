"""FastAPI passes over a parameter that it does not know, and the caller takes it for honoured."""

from fastapi import HTTPException, Request


async def refuse_unknown_parameters(request: Request) -> None:
    known = [each.alias for each in request.scope["route"].dependant.query_params]
    for name in request.query_params:
        if name not in known:
            takes = ", ".join(known) or "none"
            raise HTTPException(422, f"There is no parameter {name!r}; this route takes {takes}.")
        if len(request.query_params.getlist(name)) > 1:
            raise HTTPException(422, f"{name} is given more than once; give it once.")
