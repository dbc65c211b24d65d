"""The playground: a web page for trying the server, and the reports that it reads."""
