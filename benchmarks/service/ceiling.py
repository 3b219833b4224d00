"""The ceiling of the load benchmark: a FastAPI WebSocket that only parses and XADDs."""

import sys
from contextlib import suppress

import numpy as np
import orjson
import redis.asyncio
import uvicorn
from fastapi import FastAPI, WebSocket, WebSocketDisconnect


def main(socket_path, port):
    app = FastAPI()
    store = redis.asyncio.Redis(unix_socket_path=socket_path, max_connections=1000)

    @app.websocket("/v1/structures/{id}/samples")
    async def samples(socket: WebSocket, id: str):
        await socket.accept()
        with suppress(WebSocketDisconnect):
            while True:
                text = await socket.receive_text()
                values = np.array(list(orjson.loads(text)["channels"].values()))
                await store.xadd(f"ceiling:{id}", {"values": values.tobytes()})
                await socket.send_text(f'{{"accepted":{values.size},"duplicates":0}}')

    uvicorn.run(app, port=int(port), log_level="warning", ws_per_message_deflate=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
