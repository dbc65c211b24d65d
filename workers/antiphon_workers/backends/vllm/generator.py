"""`AsyncLLM` on a thread of its own, behind calls that a synchronous step can make."""

import asyncio
import itertools
import logging
import os
import threading
import time
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any, NoReturn

import torch

from antiphon_workers.backends.vllm import launch, options, surroundings
from antiphon_workers.backends.vllm.generation import Delta, Ending, Generation
from antiphon_workers.runtime.engine import EngineContext, RequestError, SetupError

log = logging.getLogger(__name__)

_WAIT_S = 0.01
"""How long a step may wait for tokens, which is how late a new or cancelled call may be noticed."""

_WATCH_EVERY_S = 0.25
_ENDINGS = {None: None, "stop": Ending.STOP, "length": Ending.LENGTH}


class TokenGenerator:
    """vLLM schedules and batches by itself, in a child process; steps only collect its tokens.

    If that process dies, or has work and gives nothing for `options.stall_seconds`, this process
    exits. It can't wait for a step to raise: an idle worker takes none, and would look healthy.
    """

    def __init__(
        self,
        context: EngineContext,
        model: Path,
        defaults: Mapping[str, Any],
        own_gpu_bytes: int = 0,
    ) -> None:
        """Start vLLM on the folder `model`, after `surroundings.claim_device`.

        `defaults` are engine arguments. `own_gpu_bytes` of the reservation are kept from vLLM.
        """
        self._stall_s: float = context.options["stall_seconds"]
        if self._stall_s <= 0:
            raise SetupError("options.stall_seconds must be more than 0")
        # vLLM reads its environment as it is imported.
        from vllm.platforms import current_platform

        if current_platform.is_cpu() != (context.device == "cpu"):
            raise SetupError(
                f"the installed build of vLLM can't run on {context.device}; "
                "install one that does, or change the model's `device`"
            )
        path = surroundings.lasting_path(context, model)
        arguments = launch.engine_arguments(context, path, defaults, options.known_arguments())
        if context.device != "cpu":
            total_bytes = torch.cuda.get_device_properties(context.device).total_memory
            arguments["gpu_memory_utilization"] = launch.memory_share(
                context.gpu_bytes, own_gpu_bytes, total_bytes
            )
        elif arguments["enforce_eager"]:
            # Parts of the sampler would still be compiled, which needs a C++ compiler and time.
            os.environ["TORCH_COMPILE_DISABLE"] = "1"
        self._arrival = threading.Condition()
        self._request_ids = map(str, itertools.count())
        self._progress_at = time.monotonic()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="vllm", daemon=True).start()
        self._llm = asyncio.run_coroutine_threadsafe(_start(arguments), self._loop).result()
        self._watcher = asyncio.run_coroutine_threadsafe(self._watch(), self._loop)

        config = self._llm.model_config
        self.context_tokens: int = config.max_model_len
        self.max_batch: int = self._llm.vllm_config.scheduler_config.max_num_seqs
        self.precision = str(config.dtype).removeprefix("torch.")
        # Builds for other hardware are distributed under other names.
        self.libraries = (*metadata.packages_distributions()["vllm"], "torch")

    def require_context(self, tokens: int) -> None:
        if self.context_tokens < tokens:
            self.close()
            raise SetupError(f"options.vllm.max_model_len must be at least {tokens}")

    def generate(self, prompt: Mapping[str, Any], **sampling: Any) -> Generation:
        """Submit a prompt in one of vLLM's forms, under its `SamplingParams`."""
        from vllm.exceptions import VLLMValidationError
        from vllm.sampling_params import RequestOutputKind, SamplingParams

        try:
            params = SamplingParams(
                detokenize=False, output_kind=RequestOutputKind.DELTA, **sampling
            )
        except (VLLMValidationError, ValueError) as error:
            raise RequestError(f"sampling: {error}") from error
        generation = Generation(self._arrival)
        relay = self._relay(next(self._request_ids), prompt, params, generation)
        generation.abort = asyncio.run_coroutine_threadsafe(relay, self._loop).cancel
        return generation

    def wait(self, generations: Sequence[Generation]) -> None:
        """Return when one of them has output, or in a moment anyway."""
        with self._arrival:
            self._arrival.wait_for(lambda: any(g.has_output for g in generations), _WAIT_S)

    def close(self) -> None:
        """Stop vLLM's processes. A worker needn't: they end with its process group."""
        self._watcher.cancel()
        self._llm.shutdown()

    async def _relay(
        self, request_id: str, prompt: Mapping[str, Any], params: Any, generation: Generation
    ) -> None:
        try:
            (rendered,) = await self._llm.renderer.render_cmpl_async([dict(prompt)])
            async for output in self._llm.generate(rendered, params, request_id):
                self._progress_at = time.monotonic()
                generation.put(_delta(output))
        except asyncio.CancelledError:
            # `generate` aborts by itself, but not if it is cancelled while it submits.
            await self._llm.abort(request_id)
            raise
        except Exception as error:
            if self._llm.errored:
                _exit("vLLM's engine died")
            log.exception("vLLM failed a request")
            detail = f"vLLM raised {type(error).__name__}; the server's log has the traceback"
            generation.put(Delta(ending=Ending.ERROR, detail=detail))

    async def _watch(self) -> NoReturn:
        while not self._llm.errored:
            if not self._llm.get_num_unfinished_requests():
                self._progress_at = time.monotonic()
            elif time.monotonic() - self._progress_at > self._stall_s:
                _exit(f"vLLM's engine gave no token for {self._stall_s:g} s")
            await asyncio.sleep(_WATCH_EVERY_S)
        _exit("vLLM's engine died")


def _delta(output: Any) -> Delta:
    """From vLLM's `RequestOutput`."""
    (chosen,) = output.outputs
    ending = _ENDINGS.get(chosen.finish_reason, Ending.ERROR)
    return Delta(
        chosen.token_ids,
        ending,
        f"vLLM ended the request: {chosen.finish_reason}" if ending is Ending.ERROR else "",
        output.num_cached_tokens or 0,
        [
            ranked[token].logprob
            for token, ranked in zip(chosen.token_ids, chosen.logprobs or (), strict=False)
        ],
        [
            {token: entry.logprob for token, entry in (ranked or {}).items()}
            for ranked in output.prompt_logprobs or ()
        ],
    )


async def _start(arguments: Mapping[str, Any]) -> Any:
    """A coroutine, because `AsyncLLM` attaches itself to the running loop."""
    from vllm import AsyncEngineArgs
    from vllm.v1.engine.async_llm import AsyncLLM

    try:
        return AsyncLLM.from_engine_args(AsyncEngineArgs(**arguments))
    except (TypeError, ValueError) as error:
        raise SetupError(f"vLLM refused the model or options.vllm: {error}") from error


def _exit(cause: str) -> NoReturn:
    log.critical("%s, so this worker exits", cause)
    os._exit(1)
