# The upstream source's image for the agent, the name server and certbot.
ARG BASE
FROM ${BASE}
COPY tools.packages /
RUN apt-get update \
 && xargs apt-get install --yes --no-install-recommends </tools.packages \
 && rm -rf /var/lib/apt/lists
