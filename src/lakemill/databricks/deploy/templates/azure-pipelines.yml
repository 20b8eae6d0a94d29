# Checks every pull request, and takes main through dev, test and prod.
#
# Each target needs an environment (put approvals on it) and a variable group, both named lakemill-<target>.
# The group holds DATABRICKS_HOST, DATABRICKS_HTTP_PATH, DATABRICKS_CLIENT_ID, CATALOG and, as a secret,
# DATABRICKS_CLIENT_SECRET.
trigger: [main]
pr: [main]

parameters:
  - name: targets
    type: object
    default: [dev, test, prod]

pool:
  vmImage: ubuntu-latest

stages:
  - stage: check
    jobs:
      - job: check
        steps:
          - task: UsePythonVersion@0
            inputs: {versionSpec: "3.12"}
          - bash: pip install --editable . "lakemill[databricks]"
            displayName: Install lakemill
          - bash: |
              set -e
              lakemill check
              lakemill sync --check
              lakemill migrate --dry-run
            displayName: Check the seeds and the migrations

  - ${{ each target in parameters.targets }}:
      - stage: ${{ target }}
        condition: and(succeeded(), eq(variables['Build.SourceBranch'], 'refs/heads/main'))
        lockBehavior: sequential
        variables:
          - group: lakemill-${{ target }}
        jobs:
          - deployment: deploy
            environment: lakemill-${{ target }}
            strategy:
              runOnce:
                deploy:
                  steps:
                    - checkout: self
                    - task: UsePythonVersion@0
                      inputs: {versionSpec: "3.12"}
                    - bash: pip install --editable . "lakemill[databricks]"
                      displayName: Install lakemill
                    - bash: |
                        set -e
                        export "LAKEMILL_${LAKEMILL_TARGET^^}_CATALOG=$CATALOG"
                        lakemill migrate
                        lakemill deploy
                        lakemill assets promote
                      displayName: Migrate, deploy and promote
                      env:
                        LAKEMILL_TARGET: ${{ target }}
                        DATABRICKS_CLIENT_SECRET: $(DATABRICKS_CLIENT_SECRET)
