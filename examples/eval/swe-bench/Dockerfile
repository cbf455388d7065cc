# The image of all three tasks: docker build --tag ironhand-sample-textkit examples/eval/swe-bench
FROM python:3.13
COPY textkit /testbed
WORKDIR /testbed
# Fixed dates make the commit the one that the tasks name.
RUN git init -q && git add -A && GIT_AUTHOR_DATE='@0 +0000' GIT_COMMITTER_DATE='@0 +0000' \
    git -c user.name=Ironhand -c user.email=ironhand@example.org commit -q -m 'Add textkit'
