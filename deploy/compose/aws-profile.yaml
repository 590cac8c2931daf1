# Gives the job, the watcher and the server your AWS profiles, so that they assume a role themselves
# and renew it. Keys passed from a shell would expire with its session. env.example turns this on.
x-profile: &profile
  volumes:
    - type: bind
      source: ${AWS_FOLDER:-~/.aws}
      target: /aws
      read_only: true
      bind: {create_host_path: false}
  environment:
    AWS_PROFILE: ${AWS_PROFILE:-default}
    AWS_CONFIG_FILE: /aws/config
    AWS_SHARED_CREDENTIALS_FILE: /aws/credentials
    # Keys would take precedence over the profile.
    AWS_ACCESS_KEY_ID: ""
    AWS_SECRET_ACCESS_KEY: ""
    AWS_SESSION_TOKEN: ""

services:
  screen: *profile
  watch: *profile
  serve: *profile
