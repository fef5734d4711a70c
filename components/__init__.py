"""KFP components. Each body calls one stage function, so the image needs only the installed package."""

from kfp import dsl

# A placeholder. The local runner ignores images.
stage = dsl.component(base_image="flexjudge", install_kfp_package=False)
