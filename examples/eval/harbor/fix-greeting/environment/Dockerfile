FROM python:3.13
COPY greet /usr/local/bin/
RUN chmod 644 /usr/local/bin/greet
WORKDIR /srv
