FROM python:3.13
WORKDIR /app
COPY access.log .
