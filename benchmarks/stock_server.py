"""The peer of stock.py in a plain FastAPI wrapper.

stock_server.py MODEL ENCODER PORT
"""

import pickle
import sys
from pathlib import Path

import stock
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel


class Request(BaseModel):
    text: str


if __name__ == "__main__":
    path, stock.ENCODER, port = sys.argv[1:]
    model, encode, app = pickle.loads(Path(path).read_bytes()), stock.open_encoder().encode, FastAPI()

    @app.post("/predict")
    def predict(request: Request):
        return {"label": stock.predict(model, [request.text], encode([request.text]))[0]}

    uvicorn.run(app, port=int(port), log_level="warning")
